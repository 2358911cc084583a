#include "judge/fleet/fleet_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "judge/fleet/calls.hpp"
#include "judge/fleet/fabric.hpp"
#include "judge/fleet/host_names.hpp"
#include "judge/fleet/job_notes.hpp"
#include "judge/fleet/node_verdict.hpp"
#include "judge/fleet/recheck.hpp"
#include "judge/fleet/teams.hpp"
#include "judge/links/voids.hpp"
#include "judge/suites/suite_verdict.hpp"

namespace gpuvet::judge {
namespace {

/// A check of 8 GPUs has 100 kB of findings that need no action.
constexpr std::size_t most_unfolded_nodes = 32;
constexpr std::size_t most_shared = 200;

void append(std::vector<Finding>& to, std::vector<Finding> more) { std::ranges::move(more, std::back_inserter(to)); }

class FleetJudge {
 public:
  FleetJudge(const results::RunRecord& fleet, const fs::path& root)
      : fleet_(fleet), teams_(fleet), standings_(root), fabric_(fleet.nodes.size()) {
    result_.scan = {.nodes = fleet.nodes,
                    .is_present = std::vector<bool>(fleet.nodes.size()),
                    .switches = results::switches_in(fleet),
                    .steps = fleet.steps};
  }

  void add(std::size_t place, const results::NodeRun& node) {
    std::vector<Finding> own = judge_node(node);
    result_.scan.is_present[place] = !node.absence;
    if (!node.absence) kinds_[fleet_.nodes[place]] = kind_of_node(node.run.node.inventory);
    if (fleet_.nodes.size() > 1) share_failed_calls(node, own);
    fabric_.add(place, node.run.node.inventory);
    teams_.add(place, node);
    standings_.add(node, own);
    figures_.add(own);
    for (const results::JobResult& result : node.run.node.jobs) {
      std::vector<links::Reading> readings = links::readings_of(fleet_, result);
      voids_.note(place, result);
      if (fleet_.command != "check") notes_.add(fleet_.nodes[place], result);
      if (readings.empty() && fleet_.command != "check") figures_.add(fleet_.nodes[place], result);
      std::ranges::move(readings, std::back_inserter(result_.scan.readings));
    }
    if (fleet_.nodes.size() > most_unfolded_nodes) fold(fleet_.nodes[place], own);
    append(findings(), std::move(own));
  }

  void add_unreadable(std::size_t place, const std::string& problem) {
    findings().push_back({.status = Status::error,
                          .code = "unreadable",
                          .check = "node",
                          .node = fleet_.nodes[place],
                          .message = "Its results cannot be read.",
                          .cause = problem,
                          .action = "Fetch its folder again, or run it again.",
                          .subject = "node"});
    standings_.add({.run = {.record = {.node = fleet_.nodes[place]}}}, {});
  }

  FleetVerdict finish(const std::vector<BenchmarkSpec>& catalogue) {
    append(findings(), standings_.compare(catalogue, findings()));
    voids_.drop_from(result_.scan.readings);
    std::vector<Finding> blamed = links::blame(result_.scan);
    fabric_.weigh(result_.scan, fleet_.command == "check", blamed);
    append(findings(), calls_.findings(fleet_.nodes, result_.scan.is_present));
    append(findings(), teams_.findings(result_.scan, blamed));
    append(findings(), std::move(blamed));
    for (auto& [id, folded] : shared_) {
      Finding& finding = findings().emplace_back(std::move(folded.first));
      finding.subject = some_hosts(folded.second);
      finding.detail = {{"hosts", network::compress_hosts(folded.second)}};
    }
    add_omissions(findings(), fleet_);
    // Second measurements may have been left, though every job that was planned has ended.
    if (fleet_.state != results::RunState::complete &&
        std::ranges::count(findings(), "interrupted", &Finding::code) == 0) {
      findings().push_back({.status = Status::error,
                            .code = "interrupted",
                            .check = "gpuvet",
                            .message = "The run was interrupted.",
                            .action = "Run it again.",
                            .subject = "fleet"});
    }
    add_rechecks(findings(), fleet_, kinds_);
    result_.notes = notes_.lines();
    conclude_nodes();
    return std::move(result_);
  }

 private:
  std::vector<Finding>& findings() { return result_.verdict.findings; }

  /// It joins the same of other nodes.
  void share(const Finding& one) {
    // Every node of a large fleet may name every other.
    const bool has_room =
        shared_.size() < most_shared || shared_.contains({one.code, one.check, one.message, one.cause});
    auto& [folded, nodes] = shared_[{one.code, one.check, has_room ? one.message : "", has_room ? one.cause : ""}];
    if (nodes.empty()) {
      folded = {.status = one.status,
                .code = one.code,
                .check = one.check,
                .message = one.message,
                .cause = one.cause,
                .action = one.action};
    }
    if (nodes.empty() || nodes.back() != one.node) nodes.push_back(one.node);
  }

  /// One host that is down would otherwise make bad nodes of all that call on it.
  void share_failed_calls(const results::NodeRun& node, std::vector<Finding>& own) {
    // For each key, whether `calls_` speaks for it.
    std::map<std::string_view, bool> keys;
    for (const results::JobResult& result : node.run.node.jobs) {
      if (result.job.team || results::keeps_to_its_node(result.job)) continue;
      keys[result.job.key] |= calls_.add(node.run.record.node, result);
    }
    const auto is_call = [&](const Finding& one) { return one.code == "job-error" && keys.contains(one.check); };
    for (const Finding& one : own) {
      if (is_call(one) && !keys.at(one.check)) share(one);
    }
    std::erase_if(own, is_call);
  }

  /// Its passes become one.
  void fold(const std::string& node, std::vector<Finding>& own) {
    for (const Finding& one : own) {
      if (one.status == Status::unchecked) share(one);
    }
    const auto passes = static_cast<std::size_t>(std::ranges::count(own, Status::pass, &Finding::status));
    std::erase_if(own, [](const Finding& one) { return one.status < Status::warn; });
    if (passes == 0) return;
    own.push_back({.code = "passes",
                   .check = "node",
                   .node = node,
                   .value = static_cast<double>(passes),
                   .message = fmt::format("It passed {}.", counted(passes, "check")),
                   .subject = "node"});
  }

  void conclude_nodes() {
    struct Standing {
      std::optional<Status> status;
      bool is_bad = false;
    };
    std::map<std::string_view, Standing> nodes;
    for (const std::string& name : fleet_.nodes) nodes[name];
    std::vector<const Finding*> of_one_node;
    for (const Finding& finding : findings()) {
      const auto node = nodes.find(finding.node);
      if (node == nodes.end() || nodes.contains(finding.peer) || finding.status == Status::unchecked) continue;
      of_one_node.push_back(&finding);
      node->second.status = std::max<std::optional<Status>>(node->second.status, finding.status);
      const bool is_not_its_doing = finding.code == "interrupted" || finding.code == "unreadable";
      if (finding.status >= Status::error && !is_not_its_doing) node->second.is_bad = true;
    }
    std::ranges::copy_if(fleet_.nodes, std::back_inserter(result_.bad_nodes),
                         [&](const std::string& name) { return nodes.at(name).is_bad; });
    result_.figures = figures_.finish(of_one_node);
    result_.nodes = standings_.finish(of_one_node);
    for (std::size_t row = 0; row < result_.nodes.fleet.nodes.size(); ++row) {
      result_.nodes.outliers.nodes[row].status =
          nodes.at(result_.nodes.fleet.nodes[row].name).status.value_or(Status::unchecked);
    }
  }

  const results::RunRecord& fleet_;
  FleetVerdict result_;
  TeamFaults teams_;
  Standings standings_;
  Fabric fabric_;
  Calls calls_;
  FigureGatherer figures_;
  JobNotes notes_;
  NodeKinds kinds_;
  links::Voids voids_;
  /// By code, check, message and cause: the finding, and its nodes.
  std::map<std::array<std::string, 4>, std::pair<Finding, std::vector<std::string>>> shared_;
};

}  // namespace

FleetVerdict judge_fleet(const results::RunRecord& fleet, const fs::path& root,
                         const std::function<results::NodeRun(std::size_t)>& load,
                         const std::vector<BenchmarkSpec>& catalogue) {
  FleetJudge judge(fleet, root);
  for (std::size_t place = 0; place < fleet.nodes.size(); ++place) {
    try {
      judge.add(place, load(place));
    } catch (const InputError& error) {
      judge.add_unreadable(place, error.what());
    }
  }
  return judge.finish(catalogue);
}

}  // namespace gpuvet::judge
