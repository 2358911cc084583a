#include "judge/outliers/outliers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "judge/outliers/faults.hpp"
#include "judge/outliers/grouping.hpp"
#include "judge/outliers/own_verdict.hpp"
#include "judge/outliers/slow_parts.hpp"

namespace gpuvet::judge {
namespace {

using fleet::NodeFinding;
using fleet::NodeFindings;
using fleet::Peers;

void append(NodeFindings& to, NodeFindings more) { std::ranges::move(more, std::back_inserter(to)); }

std::string group_name(const std::vector<Peers>& groups, std::size_t place) {
  const std::string& hardware = groups[place].hardware;
  if (hardware.empty()) return groups.size() == 1 ? "all nodes" : fmt::format("group {}", place + 1);
  const bool is_split = std::ranges::count(groups, hardware, &Peers::hardware) > 1;
  return is_split ? fmt::format("{}, group {}", hardware, place + 1) : hardware;
}

void mark(NodeStanding& standing, const NodeFinding& found) {
  standing.status = std::max(standing.status, found.finding.status);
  for (const auto& [key, seen] : found.keys) {
    KeyStanding& cell = standing.keys[key];
    if (found.finding.status == Status::unchecked || found.finding.status < cell.status) continue;
    const bool is_worse = found.finding.status > cell.status || seen.deviation < cell.deviation;
    cell.status = found.finding.status;
    if (is_worse && !results::is_missing(seen.deviation)) cell.deviation = seen.deviation;
    if (is_worse) cell.gpu = seen.gpu;
  }
}

class FleetJudge {
 public:
  explicit FleetJudge(const fleet::Table& table) : table_(table) {
    result_.kinds = table.kinds();
    result_.keys = table.keys();
    result_.nodes.resize(table.nodes().size());
  }

  Outliers run() {
    add_problems();
    const std::vector<Peers> groups = fleet::group_nodes(table_);
    find_odd_settings(groups);
    for (std::size_t place = 0; place < groups.size(); ++place) {
      result_.groups.push_back({group_name(groups, place), !groups[place].hardware.empty(), groups[place].nodes});
      const bool is_split = std::ranges::count(groups, groups[place].hardware, &Peers::hardware) > 1;
      judge_group(groups[place], is_split && groups[place].nodes.size() < fleet::min_nodes_to_pass);
    }
    for (const std::size_t node : table_.nodes()) append(findings_, fleet::run_findings(table_, node));
    add_unknown_metrics();
    std::ranges::stable_sort(findings_, {}, [](const NodeFinding& one) {
      return std::tuple(-static_cast<int>(one.finding.status), -one.severity, std::string_view(one.finding.node));
    });
    result_.verdict.findings.reserve(findings_.size());
    for (NodeFinding& one : findings_) result_.verdict.findings.push_back(std::move(one.finding));
    return std::move(result_);
  }

 private:
  void add_problems() {
    std::vector<results::FleetProblem> problems = table_.fleet().problems;
    std::ranges::sort(problems, {}, &results::FleetProblem::text);
    for (const auto& problem : problems) {
      troubled_.insert(problem.node);
      const bool is_absent = problem.kind == results::FleetProblem::Kind::absent;
      findings_.push_back({{.status = Status::error,
                            .code = is_absent ? "absent" : "bad-input",
                            .check = "input",
                            .node = problem.node,
                            .message = problem.text(),
                            .action = is_absent ? "Remove the cause, and run it again."
                                                : "Collect the results again, once for each node.",
                            .subject = "input"},
                           2});
    }
    for (const auto& [metric, units] : table_.units()) {
      if (units.size() < 2) continue;
      findings_.push_back({{.status = Status::error,
                            .code = "bad-input",
                            .check = metric,
                            .message = fmt::format("{} is in {}, so it is not judged", metric,
                                                   join({units.begin(), units.end()}, " and in ")),
                            .action = "Report it in one unit on every node.",
                            .subject = "input"},
                           2});
    }
  }

  /// Among all nodes of one hardware, since a setting may be why some of them are a slow group.
  void find_odd_settings(const std::vector<Peers>& groups) {
    std::map<std::string, fleet::Nodes> by_hardware;
    for (const Peers& group : groups) std::ranges::copy(group.nodes, std::back_inserter(by_hardware[group.hardware]));
    odd_.resize(table_.nodes().size());
    for (const auto& [hardware, nodes] : by_hardware) {
      auto odd = fleet::odd_settings(table_, nodes);
      for (std::size_t i = 0; i < nodes.size(); ++i) odd_[nodes[i]] = std::move(odd[i]);
    }
  }

  /// A splinter is a group that is too small to pass, and that only its figures set apart.
  void judge_group(const Peers& group, bool is_splinter) {
    fleet::Comparison comparison = fleet::compare_speeds(table_, group.nodes);
    auto faults = fleet::find_faults(table_, group.nodes, comparison);
    for (std::size_t i = 0; i < group.nodes.size(); ++i) {
      const std::size_t node = group.nodes[i];
      fleet::NodeReadings& readings = comparison.nodes[i];
      NodeFindings findings = std::move(faults[i].findings);
      append(findings, fleet::own_findings(table_, node));
      NodeFindings slow = fleet::slow_parts(table_, node, readings.slow, comparison.parts, odd_[node]);
      // The few may just be faster than the fleet by unlike amounts, so only one GPU against the others counts.
      if (is_splinter) std::erase_if(slow, [](const NodeFinding& one) { return !one.finding.detail.contains("gpu"); });
      append(findings, std::move(slow));
      for (const auto& setting : odd_[node]) findings.push_back({fleet::odd_setting_finding(table_, node, setting)});
      for (const fleet::Lag& lag : group.lags) {
        if (lag.status != Status::unchecked) findings.push_back(lag_finding(node, group, lag));
      }

      NodeStanding& standing = result_.nodes[node];
      standing = {result_.groups.size() - 1, Status::pass, std::move(readings.keys)};
      for (std::size_t key = 0; key < standing.keys.size(); ++key) {
        const bool is_judged = !results::is_missing(standing.keys[key].deviation) || !has_speeds(key);
        if (faults[i].has_key[key] && is_judged) standing.keys[key].status = Status::pass;
      }
      conclude(node, group, readings.compared, std::move(findings));
    }
    if (group.nodes.size() >= fleet::min_nodes_to_pass) add_doubtful_metrics(comparison);
    for (const fleet::Lag& lag : group.lags) {
      if (lag.status == Status::unchecked) add_other_model(group, lag);
    }
    result_.groups.back().norms = std::move(comparison.norms);
  }

  bool has_speeds(std::size_t key) const { return std::ranges::count(table_.tests(), key, &fleet::Test::key) > 0; }

  /// A search for wrong answers has no speed, and needs none.
  bool only_tests_answers() const {
    return table_.tests().empty() && std::ranges::any_of(table_.kinds(), [](const MetricKind& kind) {
             return kind.role == MetricRole::faults || kind.role == MetricRole::pass_flag;
           });
  }

  void conclude(std::size_t node, const Peers& group, std::size_t compared, NodeFindings findings) {
    NodeStanding& standing = result_.nodes[node];
    if (troubled_.contains(table_.fleet().nodes[node].name)) standing.status = Status::error;
    for (const NodeFinding& one : findings) mark(standing, one);
    const bool is_untested = compared == 0 && !only_tests_answers();
    const bool is_too_small = group.nodes.size() < fleet::min_nodes_to_pass;
    if (standing.status < Status::fail && (is_too_small || (is_untested && standing.status < Status::error))) {
      findings.push_back({is_too_small ? too_few(node, group) : nothing_compared(node)});
      standing.status = Status::error;
    }
    if (standing.status <= Status::unchecked) {
      Finding finding = table_.finding(node, std::nullopt, Status::pass, "like-its-peers", "outliers");
      finding.message = compared == 0
                            ? "It passed all its tests."
                            : fmt::format("It keeps up with {} in {}.", counted(group.nodes.size() - 1, "like node"),
                                          counted(compared, "metric"));
      findings.push_back({std::move(finding)});
      standing.status = Status::pass;
    }
    append(findings_, std::move(findings));
  }

  Finding too_few(std::size_t node, const Peers& group) const {
    Finding finding = table_.finding(node, std::nullopt, Status::error, "too-few-nodes", "outliers");
    const bool is_all = group.nodes.size() == table_.nodes().size();
    finding.message = fmt::format("There are too few nodes{} to tell what is usual: {}, and it takes {}.",
                                  is_all ? "" : " like it (" + result_.groups.back().name + ")", group.nodes.size(),
                                  fleet::min_nodes_to_pass);
    if (!is_all && group.hardware.empty())
      finding.cause = "By its figures it is other hardware than the rest, or faulty.";
    finding.action = "Add the results of more such nodes, or judge it against its own limits with `gpuvet check`.";
    return finding;
  }

  Finding nothing_compared(std::size_t node) const {
    Finding finding = table_.finding(node, std::nullopt, Status::error, "nothing-compared", "outliers");
    finding.message = "It has no speed that enough like nodes have too.";
    finding.action = "Run the same benchmarks on all nodes, with at least one that measures a speed.";
    return finding;
  }

  NodeFinding lag_finding(std::size_t node, const Peers& group, const fleet::Lag& lag) const {
    Finding finding =
        table_.finding(node, std::nullopt, lag.status, "slow-group", lag.key.empty() ? "outliers" : lag.key);
    finding.message = fmt::format("It is one of {} that are {} slower in {} than {}.",
                                  counted(group.nodes.size(), "node"), fleet::slowness_text(lag.deficit),
                                  lag.key.empty() ? "their GPUs' work" : lag.key, counted(lag.faster_nodes, "other"));
    if (lag.status == Status::fail) {
      finding.cause = "They share a fault or a setting.";
    } else {
      finding.cause = lag.status == Status::warn
                          ? "They look like another GPU model, but a deep cut in power or clocks can look so too."
                          : "They are other hardware, or share a fault; the figures cannot tell which.";
    }
    finding.action = "Run `gpuvet check` on one of them. If they are meant to differ, judge each kind apart.";
    finding.detail = {{"deviation", std::expm1(-lag.deficit)}, {"group", result_.groups.back().name}};
    NodeFinding result{std::move(finding), -std::expm1(-lag.deficit)};
    if (const auto key = std::ranges::find(table_.keys(), lag.key); !lag.key.empty()) {
      result.keys.emplace_back(key - table_.keys().begin(), KeyStanding{lag.status, std::expm1(-lag.deficit)});
    }
    return result;
  }

  void add_other_model(const Peers& group, const fleet::Lag& lag) {
    const std::string& name = result_.groups.back().name;
    findings_.push_back({{.status = Status::unchecked,
                          .code = "other-model",
                          .check = "outliers",
                          .message = fmt::format("The {} of {} are {} slower than {}. They are taken for another GPU "
                                                 "model, and compared only with each other.",
                                                 counted(group.nodes.size(), "node"), name,
                                                 fleet::slowness_text(lag.deficit), counted(lag.faster_nodes, "other")),
                          .action = "Give the run folders, whose inventories name the models.",
                          .subject = "fleet",
                          .detail = {{"deviation", std::expm1(-lag.deficit)}, {"group", name}}}});
  }

  /// About no node in particular.
  void add_about_metrics(Status status, const char* code, const std::vector<std::size_t>& metrics,
                         const std::string& text, const char* action) {
    if (metrics.empty()) return;
    std::vector<std::string> names;
    names.reserve(metrics.size());
    for (const std::size_t metric : metrics) names.push_back(table_.fleet().metrics[metric].name);
    findings_.push_back({{.status = status,
                          .code = code,
                          .check = names.front(),
                          .message = fmt::format("{}: {}.", text, fleet::some_of(names)),
                          .action = action,
                          .subject = "fleet",
                          .detail = {{"metrics", names}}}});
  }

  void add_doubtful_metrics(const fleet::Comparison& comparison) {
    const std::string& name = result_.groups.back().name;
    add_about_metrics(Status::unchecked, "rare-metric", comparison.too_rare,
                      fmt::format("Too few of {} have these to compare them", name), "");
    add_about_metrics(
        Status::warn, "scattered-metric", comparison.scattered,
        fmt::format("A quarter or more of {} are over 10% ahead of the median, which may be slow itself", name),
        "Look at their distributions in `gpuvet result report`.");
    add_about_metrics(
        Status::warn, "slow-slot", comparison.slow_slots,
        fmt::format("On all or most of {}, these host links are over 10% slower than those of the other GPUs", name),
        "Run `gpuvet check` on one node, unless its slots are meant to differ.");
  }

  void add_unknown_metrics() {
    std::vector<std::size_t> unknown;
    std::ranges::copy_if(table_.metrics(), std::back_inserter(unknown),
                         [&](std::size_t metric) { return table_.kinds()[metric].role == MetricRole::unknown; });
    add_about_metrics(Status::unchecked, "unknown-direction", unknown, "It is not known which way is better in these",
                      "End their names in a word such as _time, _lat, _bw or _throughput.");
  }

  const fleet::Table& table_;
  Outliers result_;
  NodeFindings findings_;
  /// For each node.
  std::vector<std::vector<fleet::OddSetting>> odd_;
  /// The nodes whose input cannot be trusted.
  std::set<std::string> troubled_;
};

}  // namespace

Outliers find_outliers(const results::Fleet& fleet, const std::vector<results::NodeDetails>& details,
                       const std::vector<BenchmarkSpec>& catalogue, const SampleReader& samples) {
  const fleet::Table table(fleet, details, catalogue, samples);
  return FleetJudge(table).run();
}

}  // namespace gpuvet::judge
