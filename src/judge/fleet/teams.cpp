#include "judge/fleet/teams.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "judge/fleet/host_names.hpp"
#include "judge/jobs.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge {
namespace {

using Trouble = TeamFaults::Trouble;
using Share = TeamFaults::Share;
using Shares = TeamFaults::Shares;
using Places = std::set<std::size_t>;

Trouble trouble_of(const Problem& problem, bool is_check) {
  if (problem.situation.kind == Situation::Kind::waited) return Trouble::waited;
  switch (problem.return_code) {
    case return_code::interrupted:
      return Trouble::none;
    case return_code::no_supported_precision:
    case return_code::binary_missing:
    case return_code::unsupported_architecture:
      return is_check ? Trouble::excused : Trouble::fault;
    case return_code::invalid_argument:
    case return_code::device_not_found:
    case return_code::dataset:
    case return_code::model_creation:
      return Trouble::fault;
    default:
      return Trouble::problem;
  }
}

Trouble trouble_of(const std::optional<Closed>& closed, bool is_check) {
  if (!closed || closed->ending == Ending::aborted || closed->ending == Ending::interrupted) return Trouble::stopped;
  if (closed->ending == Ending::timed_out) return Trouble::timed_out;
  if (is_check && closed->return_code == return_code::binary_missing) return Trouble::excused;
  return closed->ending == Ending::exited ? Trouble::none : Trouble::fault;
}

void add_rank(Share& share, const results::Run& run, const results::JobResult& result) {
  const bool is_check = run.record.command == "check";
  Trouble trouble = Trouble::none;
  const Problem* telling = nullptr;
  for (const Problem& problem : result.problems) {
    const Trouble own = trouble_of(problem, is_check);
    if (own > trouble) std::tie(trouble, telling) = std::pair(own, &problem);
  }
  // A worker cannot leave a collective in good order, so its own words count for more than the way that it ended.
  if (const Trouble ending = trouble_of(result.closed, is_check); trouble == Trouble::none && ending > trouble) {
    std::tie(trouble, telling) = std::pair(ending, nullptr);
    share.has_silent_rank = share.has_silent_rank || result.launched.has_value();
    // Nor can a rank answer from within a call of MPI, and a pair has no third node to show that the link is sound.
    const bool is_mpi_pair = result.job.launcher == Launcher::mpi && result.job.team->node_num == 2;
    share.has_deaf_rank = share.has_deaf_rank || (result.launched && result.problems.empty() && !is_mpi_pair);
  }
  if (trouble == Trouble::problem && telling->return_code == return_code::timeout) {
    share.has_stuck_rank = share.has_stuck_rank || telling->situation.kind == Situation::Kind::behind;
  }
  share.is_finished = share.is_finished && result.finished();
  for (Finding& finding : job_faults(run.node.inventory, result)) {
    finding.node = run.record.node;
    if (finding.status == Status::fail) {
      share.wrong_answers.push_back(std::move(finding));
    } else if (trouble > share.trouble && (telling == nullptr || finding.cause == telling->message)) {
      share.trouble = trouble;
      share.error = std::move(finding);
      if (trouble == Trouble::waited) share.awaited = telling->situation.nodes;
    }
  }
}

bool has_wrong_answers(const Share& share) { return !share.wrong_answers.empty(); }

template <class Test>
Places those(const Shares& shares, const Test& test) {
  Places places;
  for (const auto& [place, share] : shares) {
    if (test(share)) places.insert(place);
  }
  return places;
}

/// Judges one group after another, and tells each thing once.
class TeamJudge {
 public:
  TeamJudge(const results::RunRecord& fleet, const links::Scan& scan, const std::vector<Finding>& blamed,
            const Places& interrupted)
      : fleet_(fleet), scan_(scan), interrupted_(interrupted) {
    for (const links::Reading& reading : scan.readings) pair_steps_.insert(reading.step);
    for (const Finding& finding : blamed) {
      if (finding.status >= Status::error && finding.peer.empty()) pinned_.insert(finding.node);
      if (finding.status >= Status::error && !finding.peer.empty()) bad_links_.emplace(finding.node, finding.peer);
    }
  }

  /// Before any is judged.
  void survey(const TeamFaults::TeamId& id, const Shares& shares) {
    const network::Group& members = fleet_.steps.at(id.first).groups.at(id.second);
    if (members.size() != 2 || those(shares, has_wrong_answers).empty()) return;
    wrong_with_[members[0]].insert(members[1]);
    wrong_with_[members[1]].insert(members[0]);
  }

  void judge(const TeamFaults::TeamId& id, const Shares& shares) {
    const results::FleetStep& step = fleet_.steps.at(id.first);
    const Team team{step.retest_of.empty() ? step.key : step.retest_of, step.groups.at(id.second), shares,
                    pair_steps_.contains(id.first)};
    judge_answers(team);
    judge_errors(team);
  }

  std::vector<Finding> finish() {
    for (auto& [id, shared] : shared_) {
      Finding& finding = findings_.emplace_back(std::move(shared.finding));
      finding.subject = "fleet";
      const std::string groups = shared.groups > 1 ? fmt::format("in {} groups of", shared.groups) : "on";
      const std::string reason = shared.culprits.empty() ? "" : ", because of " + names_of(shared.culprits);
      finding.message =
          fmt::format("{} {} {} {}{}.", finding.check, finding.message, groups, names_of(shared.members), reason);
      finding.detail = {{"nodes", listed(shared.members)}, {"groups", shared.groups}};
    }
    return std::move(findings_);
  }

 private:
  struct Team {
    const std::string& key;
    const network::Group& members;
    const Shares& shares;
    /// Its work is traffic between two nodes.
    bool is_pair_test;
  };

  /// What several nodes had together.
  struct Shared {
    Finding finding;
    Places members = {};
    Places culprits = {};
    std::size_t groups = 0;
  };

  std::vector<std::string> listed(const Places& places) const {
    std::vector<std::string> names;
    for (const std::size_t place : places) names.push_back(fleet_.nodes[place]);
    return names;
  }
  std::string names_of(const Places& places) const { return some_hosts(listed(places)); }

  static bool are_few(const Places& places, const Team& team) {
    return 2 * places.size() <= std::max<std::size_t>(team.members.size(), 2);
  }

  void tell_own(const Team& team, Finding finding) {
    if (told_.emplace(finding.node, team.key, finding.code, finding.device).second) {
      findings_.push_back(std::move(finding));
    }
  }

  /// `sample` gives the cause, and its message is what the key did.
  void tell_shared(const Team& team, const Finding& sample, const Places& culprits = {}) {
    const Finding first{.status = sample.status,
                        .code = sample.code,
                        .check = team.key,
                        .message = sample.message,
                        .cause = sample.cause.empty() ? "" : fmt::format("On {}: {}", sample.node, sample.cause),
                        .action = sample.action};
    Shared& shared = shared_.try_emplace({team.key, sample.code}, Shared{first}).first->second;
    shared.members.insert(team.members.begin(), team.members.end());
    shared.culprits.insert(culprits.begin(), culprits.end());
    ++shared.groups;
  }

  /// The one of a pair that had wrong answers with far more partners than the other.
  std::optional<std::size_t> source_of_wrong_data(const Team& team) const {
    if (team.members.size() != 2) return std::nullopt;
    const auto count = [&](std::size_t place) { return wrong_with_.at(place).size(); };
    const auto [less, more] = std::ranges::minmax(team.members, {}, count);
    return count(more) >= 2 * count(less) ? std::optional(more) : std::nullopt;
  }

  /// Wrong data may have come from a partner, and in a reduction it reaches every rank.
  void judge_answers(const Team& team) {
    const Places wrong = those(team.shares, has_wrong_answers);
    if (wrong.empty()) return;
    Finding sample = team.shares.at(*wrong.begin()).wrong_answers.front();
    if (const auto source = source_of_wrong_data(team)) {
      tell_own(team,
               {.status = Status::fail,
                .code = sample.code,
                .check = team.key,
                .node = fleet_.nodes[*source],
                .message = fmt::format("{} gave wrong answers in its pairs with {}.", team.key,
                                       names_of(wrong_with_.at(*source))),
                .cause = fmt::format("It is what those pairs have in common. On {}: {}", sample.node, sample.message),
                .action = "Take the node out of service, and send the run folder to its vendor.",
                .subject = "node"});
      return;
    }
    if (are_few(wrong, team) && !team.is_pair_test) {
      for (const std::size_t place : wrong) {
        for (const Finding& finding : team.shares.at(place).wrong_answers) tell_own(team, finding);
      }
      return;
    }
    sample.cause = std::exchange(sample.message, "gave wrong answers");
    sample.action = "One of these nodes, or a link between them, spoils data. Run the `network` suite to find which.";
    tell_shared(team, sample);
  }

  Places gone_from(const Team& team) const {
    Places gone;
    for (const std::size_t place : team.members) {
      const auto share = team.shares.find(place);
      const bool is_finished = share == team.shares.end() ? scan_.is_present[place] : share->second.is_finished;
      if (!is_finished && (!scan_.is_present[place] || interrupted_.contains(place))) gone.insert(place);
    }
    return gone;
  }

  Places pinned_in(const Team& team) const {
    Places places;
    for (const std::size_t place : team.members) {
      if (team.is_pair_test && pinned_.contains(fleet_.nodes[place])) places.insert(place);
    }
    return places;
  }

  bool is_explained_by_blame(const Team& team) const {
    const auto [first, last] = std::ranges::minmax(team.members);
    return !pinned_in(team).empty() || bad_links_.contains({fleet_.nodes[first], fleet_.nodes[last]});
  }

  /// The one node that the roll call names, if it bears that out. Across a broken link, each end names the other.
  Places hung_in(const Team& team, Trouble worst) const {
    Places hung;
    if (worst == Trouble::problem) hung = those(team.shares, [](const Share& share) { return share.has_stuck_rank; });
    std::set<std::string_view> awaited;
    for (const auto& [place, share] : team.shares) {
      if (worst == Trouble::waited && share.trouble == worst)
        awaited.insert(share.awaited.begin(), share.awaited.end());
    }
    for (const std::size_t place : those(team.shares, [](const Share& share) { return share.has_deaf_rank; })) {
      if (awaited.contains(fleet_.nodes[place])) hung.insert(place);
    }
    return hung.size() == 1 ? hung : Places{};
  }

  /// Those whose own the trouble is, if that can be told.
  Places culprits_of(const Team& team, Trouble worst) const {
    Places having = those(team.shares, [&](const Share& share) { return share.trouble == worst; });
    if (worst == Trouble::fault) return are_few(having, team) ? having : Places{};
    // One end reports what the other, or the way between them, has caused. Blame has more than one pair to go by.
    if (team.is_pair_test && is_explained_by_blame(team)) return {};
    if (Places hung = hung_in(team, worst); !hung.empty() || team.is_pair_test) return hung;
    const Places troubled = those(team.shares, [](const Share& share) { return share.trouble != Trouble::none; });
    if (worst == Trouble::problem) return having.size() == 1 ? having : Places{};
    if (worst == Trouble::timed_out) return troubled.size() == 1 ? having : Places{};
    // Of two, the second may only have been stopped before it too gave up.
    const Places silent = those(team.shares, [](const Share& share) { return share.has_silent_rank; });
    return worst == Trouble::waited && silent.size() == 1 && team.members.size() > 2 ? silent : Places{};
  }

  void judge_errors(const Team& team) {
    const auto worst = std::ranges::max_element(team.shares, {}, [](const auto& one) { return one.second.trouble; });
    const Trouble trouble = worst->second.trouble;
    if (trouble == Trouble::none) return;
    Finding sample = worst->second.error;
    if (trouble == Trouble::excused) {
      tell_shared(team, {.status = Status::unchecked,
                         .code = "left-out",
                         .check = "",
                         .node = sample.node,
                         .message = "was left out",
                         .cause = sample.cause});
      return;
    }
    Places culprits = gone_from(team);
    if (std::ranges::any_of(culprits, [&](std::size_t place) { return interrupted_.contains(place); })) return;
    if (culprits.empty()) {
      culprits = culprits_of(team, trouble);
      for (const std::size_t place : culprits) tell_own(team, own_error(team.shares.at(place).error, worst->second));
      if (!culprits.empty()) sample.cause.clear();
    } else {
      sample.cause.clear();
    }
    if (culprits.empty()) culprits = pinned_in(team);
    const auto suffered = [&](const auto& one) {
      return one.second.trouble != Trouble::none && !culprits.contains(one.first);
    };
    if (culprits.empty()) {
      tell_shared(team, unexplained(std::move(sample), trouble));
    } else if (std::ranges::any_of(team.shares, suffered) || !sample.cause.empty()) {
      sample.code = "partner-failed";
      sample.message = "could not finish";
      sample.action = "Mend or leave out what is at fault, and run it again.";
      tell_shared(team, sample, culprits);
    }
  }

  static Finding own_error(Finding error, const Share& worst) {
    if (worst.trouble != Trouble::waited) return error;
    error.code = "timeout";
    error.message = error.check + " hung, while the other nodes waited for it.";
    error.cause = fmt::format("On {}: {}", worst.error.node, worst.error.cause);
    error.action = "Look for Xid lines in its kernel log, and at its network adapters.";
    return error;
  }

  static Finding unexplained(Finding sample, Trouble trouble) {
    const bool is_hang = trouble == Trouble::waited || trouble == Trouble::timed_out;
    sample.message = is_hang ? "did not finish in time" : "could not do its work";
    if (is_hang) {
      sample.code = "timeout";
      sample.action = "Allow more time. If it hangs again, run the `network` suite to find the node or link.";
    }
    return sample;
  }

  const results::RunRecord& fleet_;
  const links::Scan& scan_;
  const Places& interrupted_;
  std::set<std::size_t> pair_steps_;
  std::set<std::string> pinned_;
  std::set<std::pair<std::string, std::string>> bad_links_;
  /// For each node, its partners in the pairs that had wrong answers.
  std::map<std::size_t, Places> wrong_with_;
  std::set<std::tuple<std::string, std::string, std::string, std::string>> told_;
  /// By key and code.
  std::map<std::pair<std::string, std::string>, Shared> shared_;
  std::vector<Finding> findings_;
};

}  // namespace

void TeamFaults::add(std::size_t place, const results::NodeRun& node) {
  const bool is_interrupted = node.absence ? node.absence->kind == results::Absence::Kind::interrupted
                                           : fleet_->state != results::RunState::complete;
  if (is_interrupted) interrupted_.insert(place);
  for (const results::JobResult& result : node.run.node.jobs) {
    const auto& team = result.job.team;
    if (team && (node.absence || result.return_code() != 0)) {
      add_rank(teams_[{team->step, team->group}][place], node.run, result);
    }
  }
}

std::vector<Finding> TeamFaults::findings(const links::Scan& scan, const std::vector<Finding>& blamed) const {
  TeamJudge judge(*fleet_, scan, blamed, interrupted_);
  for (const auto& [id, shares] : teams_) judge.survey(id, shares);
  for (const auto& [id, shares] : teams_) judge.judge(id, shares);
  return judge.finish();
}

}  // namespace gpuvet::judge
