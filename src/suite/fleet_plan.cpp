#include "suite/fleet_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "machine/memory_allowance.hpp"
#include "network/host_list.hpp"
#include "suite/plan.hpp"
#include "suite/plan_size.hpp"

namespace gpuvet::suite {
namespace {

/// Each takes some 2 kB here and a folder on disk. It allows every pair of 500 nodes with 8 ranks each.
constexpr std::size_t max_fleet_jobs = 2'000'000;
/// The leader holds little else while the jobs run.
constexpr double plan_share_of_memory = 0.75;

bool is_of_pairs(const Mode& mode) {
  return mode.pattern && mode.pattern->type != network::PatternType::all_nodes &&
         mode.pattern->type != network::PatternType::k_batch;
}

/// A node runs one stage at a time, so groups that share one take turns. Gives places in `step`.
std::vector<std::vector<std::size_t>> turns_of(const network::Step& step) {
  std::vector<std::vector<std::size_t>> turns;
  std::map<std::size_t, std::size_t> next_free;
  for (std::size_t place = 0; place < step.size(); ++place) {
    std::size_t turn = 0;
    for (const std::size_t node : step[place]) turn = std::max(turn, next_free[node]);
    for (const std::size_t node : step[place]) next_free[node] = turn + 1;
    if (turn == turns.size()) turns.emplace_back();
    turns[turn].push_back(place);
  }
  return turns;
}

class Planner {
 public:
  Planner(const Suite& suite, const FleetView& fleet)
      : suite_(suite),
        fleet_(fleet),
        stages_(fleet.names.size()),
        steps_before_(fleet.names.size()),
        dropped_(fleet.names.size()),
        problems_(fleet.names.size()) {}

  void add(const Entry& entry, const Mode& mode) {
    std::vector<std::size_t> members;
    std::map<std::size_t, std::vector<Stage>> own;
    // By the reason.
    std::map<std::string, std::vector<std::string>> unfit;
    for (std::size_t node = 0; node < fleet_.names.size(); ++node) {
      const machine::Inventory* inventory = fleet_.inventories[node];
      if (inventory == nullptr && !fleet_.waits_for_absent) continue;
      if (const std::string lack = inventory != nullptr ? missing_on(node, entry) : ""; !lack.empty()) {
        unfit[lack].push_back(fleet_.names[node]);
        continue;
      }
      if (fleet_.can_run && !fleet_.can_run(node, entry)) continue;
      members.push_back(node);
      if (inventory != nullptr) own[node] = stages_of(suite_, entry, mode, *inventory, problems_[node]);
    }
    // A GPU or an adapter that has vanished looks like one that was never there.
    // A weighted entry that runs nowhere is told with the Score's skips.
    if ((!own.empty() || (fleet_.tells_what_none_has && !entry.weight)) && told_.insert(entry.key).second) {
      for (const auto& [lack, nodes] : unfit) leave_out(entry, nodes, lack);
    }
    if (own.empty()) return;
    if (mode.spans_nodes) {
      add_teams(entry, mode, members, own);
      return;
    }
    for (auto& [node, stages] : own) {
      for (Stage& stage : stages) append(node, std::move(stage));
    }
  }

  /// Before any job has taken its memory. Only patterns can add to these counts.
  void refuse_if_too_large() {
    std::size_t jobs = 0;
    for (const Entry& entry : suite_.entries) {
      if (!entry.skip.empty()) continue;
      for (const Mode& mode : entry.modes) {
        jobs += static_cast<std::size_t>(mode.proc_num.value_or(1)) * fleet_.names.size();
      }
      if (jobs > max_fleet_jobs) refuse_size(entry.key);
    }
    jobs = 0;
    for (const Entry& entry : suite_.entries) {
      for (const Mode& mode : entry.modes) {
        const std::size_t launched = jobs_of_one_launch(entry, mode);
        jobs += launched;
        if (jobs > max_fleet_jobs) refuse_size(entry.key);
        reserve(entry, mode, launched);
      }
    }
  }

  FleetPlan finish() {
    gather_complaints();
    for (std::size_t node = 0; node < stages_.size(); ++node) {
      // Before any is dropped, so that a job's folder does not depend on who was there.
      number_earlier_launches(stages_[node]);
      std::vector<Round>& rounds = plan_.rounds.emplace_back();
      std::optional<std::size_t> open_round;
      for (std::size_t place = 0; place < stages_[node].size(); ++place) {
        if (dropped_[node].contains(place)) continue;
        Stage& stage = stages_[node][place];
        // Also at a step that the node sits out, lest all the others wait while it does the rest of the suite.
        if (stage.jobs.front().team || open_round != steps_before_[node][place]) rounds.emplace_back();
        open_round = stage.jobs.front().team ? std::nullopt : std::optional(steps_before_[node][place]);
        rounds.back().push_back(std::move(stage));
      }
    }
    return std::move(plan_);
  }

 private:
  std::string missing_on(std::size_t node, const Entry& entry) const {
    std::string reason = why_left_out(entry, *fleet_.inventories[node], fleet_.names.size());
    if (reason.empty() && entry.is_optional && fleet_.missing_software) reason = fleet_.missing_software(node, entry);
    return reason;
  }

  /// On all nodes.
  std::size_t jobs_of_one_launch(const Entry& entry, const Mode& mode) const {
    std::size_t jobs = 0;
    for (std::size_t node = 0; node < fleet_.names.size() && entry.skip.empty(); ++node) {
      if (fleet_.inventories[node] == nullptr || !missing_on(node, entry).empty()) continue;
      jobs += job_count(entry, mode, *fleet_.inventories[node]);
    }
    return jobs;
  }

  void reserve(const Entry& entry, const Mode& mode, std::size_t jobs) {
    reserved_bytes_ += static_cast<double>(jobs) * static_cast<double>(job_bytes(suite_, entry, mode));
    if (allowance_.covers(reserved_bytes_)) return;
    throw InputError(
        fmt::format("{}: the run's jobs would be beyond {}; allow it more, {}or take fewer nodes at a time", entry.key,
                    allowance_.text(), mode.pattern ? "limit the pattern with 'steps', " : ""));
  }

  /// For what its steps add to one launch on each node, which is reserved already.
  void reserve_steps(const Entry& entry, const Mode& mode, const std::vector<network::Step>& steps,
                     const std::vector<std::size_t>& jobs_of_members) {
    std::size_t jobs = 0;
    for (const network::Step& step : steps) {
      for (const network::Group& group : step) {
        for (const std::size_t member : group) jobs += jobs_of_members[member];
      }
    }
    if (jobs_ + jobs > max_fleet_jobs) refuse_size(entry.key);
    reserve(entry, mode, jobs - std::min(jobs, std::reduce(jobs_of_members.begin(), jobs_of_members.end())));
  }

  void append(std::size_t node, Stage stage) {
    jobs_ += stage.jobs.size();
    if (jobs_ > max_fleet_jobs) refuse_size(stage.jobs.front().key);
    stages_[node].push_back(std::move(stage));
    steps_before_[node].push_back(plan_.steps.size());
  }

  void leave_out(const Entry& entry, const std::vector<std::string>& nodes, std::string_view reason) {
    plan_.caveats.push_back(left_out(entry.key, nodes, reason));
  }

  [[noreturn]] static void refuse_size(const std::string& key) {
    throw InputError(fmt::format(
        "{}: the run would have more than {} jobs; limit the pattern with 'steps', or take fewer nodes at a time", key,
        max_fleet_jobs));
  }

  std::vector<network::Step> pattern_of(const Entry& entry, const Mode& mode, const std::vector<std::size_t>& members) {
    const network::Pattern pattern = mode.pattern.value_or(network::Pattern{});
    const bool is_topological = pattern.type == network::PatternType::topo_aware;
    const std::size_t most_steps = pattern.steps ? static_cast<std::size_t>(*pattern.steps) : members.size();
    if (is_of_pairs(mode) && !is_topological &&
        std::min(most_steps, members.size()) * members.size() > max_fleet_jobs) {
      refuse_size(entry.key);
    }
    std::vector<std::string> names;
    names.reserve(members.size());
    for (const std::size_t node : members) names.push_back(fleet_.names[node]);
    auto steps = network::steps_of(pattern, names, is_topological ? fleet_.fabric(pattern) : network::Fabric{});
    if (mode.pattern) {
      plan_.patterns += fmt::format("benchmark_name: {} pattern_type: {}\n{}\n", entry.key, to_string(pattern.type),
                                    network::steps_text(steps, names));
    }
    const std::vector<std::string> idle = network::idle_hosts(steps, names);
    if (idle.size() == names.size()) {
      plan_.warnings.push_back(no_group_warning(entry, mode, members.size()));
      leave_out(entry, idle, "its pattern makes no group of " + counted(idle.size(), "node"));
      plan_.caveats.back().is_warning = true;
    } else if (!idle.empty()) {
      leave_out(entry, idle, "its pattern has no place left");
      plan_.warnings.push_back(
          fmt::format("{}: {}: its pattern leaves out {}", mode.place, entry.key, network::compress_hosts(idle)));
    }
    return steps;
  }

  void add_teams(const Entry& entry, const Mode& mode, const std::vector<std::size_t>& members,
                 const std::map<std::size_t, std::vector<Stage>>& own) {
    const std::vector<network::Step> steps = pattern_of(entry, mode, members);
    // Of a range of proc_num, the counts that every node has.
    std::size_t counts = std::numeric_limits<std::size_t>::max();
    for (const auto& [node, stages] : own) counts = std::min(counts, stages.size());
    std::vector<std::string> larger;
    for (const auto& [node, stages] : own) {
      if (stages.size() > counts) larger.push_back(fleet_.names[node]);
    }
    if (!larger.empty()) {
      plan_.caveats.push_back(left_out(entry.key, larger, ""));
      plan_.caveats.back().message = entry.key + " ran only with the counts of ranks that every node has GPUs for.";
    }
    std::vector<std::size_t> jobs_of_members(members.size());
    for (std::size_t member = 0; member < members.size(); ++member) {
      const auto found = own.find(members[member]);
      for (std::size_t count = 0; found != own.end() && count < counts; ++count) {
        jobs_of_members[member] += found->second[count].jobs.size();
      }
    }
    reserve_steps(entry, mode, steps, jobs_of_members);
    for (std::size_t count = 0; count < counts; ++count) {
      for (std::size_t serial = 0; serial < steps.size(); ++serial) {
        for (const std::vector<std::size_t>& turn : turns_of(steps[serial])) {
          plan_.steps.push_back({own.begin()->second[count].jobs.front().key, {}});
          for (const std::size_t parallel : turn) {
            network::Group present;
            for (const std::size_t member : steps[serial][parallel]) {
              const auto found = own.find(members[member]);
              if (found == own.end()) continue;
              present.push_back(found->first);
              append(found->first, found->second[count]);
              if (mode.pattern) set_pattern_place(stages_[found->first].back(), serial, parallel);
            }
            add_group(std::move(present), is_of_pairs(mode) || (entry.needs(Where::nodes) && entry.weight));
          }
        }
      }
    }
  }

  /// Of the stages that were appended last. A pair's figure, or one that a Score takes for that of several nodes, must
  /// not come from a node alone.
  void add_group(network::Group present, bool needs_partner) {
    network::Step& groups = plan_.steps.back().groups;
    if (present.size() < 2) {
      if (needs_partner && !present.empty()) dropped_[present.front()].insert(stages_[present.front()].size() - 1);
      groups.emplace_back();
      return;
    }
    std::vector<Stage*> stages;
    for (const std::size_t node : present) stages.push_back(&stages_[node].back());
    join_stages(stages, plan_.steps.size() - 1, groups.size());
    groups.push_back(std::move(present));
  }

  /// A GPU that has fallen off one node must not stop the others. Its job fails there.
  void gather_complaints() {
    std::map<std::string, std::vector<std::string>> nodes_of;
    const Problems* first = nullptr;
    bool fits_any = false;
    for (std::size_t node = 0; node < problems_.size(); ++node) {
      if (fleet_.inventories[node] == nullptr) continue;
      std::vector<std::string> complaints = plan_warnings(suite_, *fleet_.inventories[node], fleet_.names.size());
      if (problems_[node].failures() == 0) {
        fits_any = true;
      } else {
        if (first == nullptr) first = &problems_[node];
        complaints.push_back(problems_[node].report());
      }
      for (const std::string& complaint : complaints) nodes_of[complaint].push_back(fleet_.names[node]);
    }
    if (first != nullptr && !fits_any) throw InputError(first->report());
    for (const auto& [complaint, nodes] : nodes_of) {
      plan_.warnings.push_back(fmt::format("on {}: {}", network::compress_hosts(nodes), complaint));
    }
  }

  const Suite& suite_;
  const FleetView& fleet_;
  /// For each node, all in one list.
  std::vector<Round> stages_;
  /// For each in that list, how many steps had begun.
  std::vector<std::vector<std::size_t>> steps_before_;
  /// Places in that list, of work whose other nodes are absent.
  std::vector<std::set<std::size_t>> dropped_;
  std::vector<Problems> problems_;
  FleetPlan plan_;
  /// The keys whose omissions are told, which modes and the models of a group share.
  std::set<std::string> told_;
  std::size_t jobs_ = 0;
  machine::MemoryAllowance allowance_{plan_share_of_memory};
  double reserved_bytes_ = 0;
};

}  // namespace

FleetPlan plan_fleet(const Suite& suite, const FleetView& fleet) {
  Planner planner(suite, fleet);
  planner.refuse_if_too_large();
  for (const Entry& entry : suite.entries) {
    for (const Mode& mode : entry.modes) planner.add(entry, mode);
  }
  return planner.finish();
}

results::Caveat left_out(const std::string& key, const std::vector<std::string>& nodes, std::string_view reason) {
  return {.code = "not-planned",
          .check = key,
          .hosts = network::compress_hosts(nodes),
          .message = fmt::format("{} was left out: {}.", key, reason)};
}

void join_stages(const std::vector<Stage*>& stages, std::size_t step, std::size_t group) {
  Team team{.step = step, .group = group, .node_num = static_cast<int>(stages.size())};
  for (const Stage* stage : stages) team.world_size += static_cast<int>(stage->jobs.size());
  int world_rank = 0;
  for (Stage* stage : stages) {
    for (PlannedJob& job : stage->jobs) {
      job.team = team;
      job.world_rank = world_rank++;
    }
    ++team.node_rank;
  }
}

void set_pattern_place(Stage& stage, std::size_t step, std::size_t group) {
  for (PlannedJob& job : stage.jobs) {
    job.environment["SB_MODE_SERIAL_INDEX"] = std::to_string(step);
    job.environment["SB_MODE_PARALLEL_INDEX"] = std::to_string(group);
  }
}

}  // namespace gpuvet::suite
