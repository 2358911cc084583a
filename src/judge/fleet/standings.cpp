#include "judge/fleet/standings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "judge/outliers/grouping.hpp"
#include "results/superbench.hpp"

namespace gpuvet::judge {
namespace {

using Findings = std::vector<const Finding*>;

/// Of two, either may be the odd one.
constexpr std::size_t min_nodes_to_compare = 3;

std::string key_in(const std::string& name) { return name.substr(0, name.find('/')); }

std::set<std::string> keys_of(const Finding& finding) {
  std::set<std::string> keys{key_in(finding.check)};
  for (const char* list : {"keys", "metrics"}) {
    if (!finding.detail.contains(list)) continue;
    for (const Json& name : finding.detail.at(list)) {
      if (name.is_string()) keys.insert(key_in(name.get<std::string>()));
    }
  }
  return keys;
}

bool is_of_speed(const Finding& finding) {
  return finding.code.starts_with("slow") || finding.code == "unsteady" || finding.code == "stalled";
}

/// `own` is the node's warnings and worse.
bool is_news(const Finding& found, const Findings& own) {
  if (found.code == "odd-setting") return true;
  // Whatever failed or is missing, a node's own error has told more of it.
  if (!is_of_speed(found)) {
    return std::ranges::none_of(own, [](const Finding* one) { return one->status >= Status::error; });
  }
  const std::set<std::string> keys = keys_of(found);
  return std::ranges::none_of(own, [&](const Finding* one) {
    const bool is_of_part = found.device.empty() || one->device == found.device;
    // A GPU that someone else was using has not been shown to be slow.
    if (one->code == "gpu-busy") return is_of_part;
    const bool says_as_much = one->status >= std::min(found.status, Status::error);
    return says_as_much && is_of_part && keys.contains(key_in(one->check));
  });
}

/// These are of the input to a comparison, or restate a node's own verdict.
bool has_no_place(const Finding& finding) {
  static const std::set<std::string> codes{"like-its-peers", "too-few-nodes", "nothing-compared", "own-verdict",
                                           "bad-input",      "left-out",      "cut-short",        "failed-benchmark"};
  return codes.contains(finding.code);
}

Finding of_the_fleet(Status status, const char* code, std::string message) {
  return {.status = status, .code = code, .check = "outliers", .message = std::move(message), .subject = "fleet"};
}

void add_coverage(const Outliers& outliers, std::vector<Finding>& findings) {
  const auto is_speed = [](const MetricKind& kind) { return kind.role == MetricRole::speed; };
  if (std::ranges::none_of(outliers.kinds, is_speed)) return;
  std::size_t too_few = 0;
  for (const PeerGroup& group : outliers.groups) {
    if (group.nodes.size() < fleet::min_nodes_to_pass) too_few += group.nodes.size();
  }
  if (too_few == 0) return;
  findings.push_back(of_the_fleet(Status::unchecked, "too-few-nodes",
                                  fmt::format("{} could not be held against others: it takes {} nodes of the same "
                                              "hardware to tell what is usual.",
                                              counted(too_few, "node"), fleet::min_nodes_to_pass)));
  findings.back().action = "To clear a node that was slower than others, run it beside good ones.";
}

}  // namespace

void Standings::add(const results::NodeRun& node, const std::vector<Finding>& own) {
  const results::RunRecord& record = node.run.record;
  const fs::path folder = record.node_folder(root_);
  results::FleetNode row{record.node, folder.string(), root_, folder};
  std::vector<results::JobResult> jobs;
  for (const results::JobResult& result : node.run.node.jobs) {
    if (!results::keeps_to_its_node(result.job)) {
      other_keys_.insert(key_in(result.job.key));
      continue;
    }
    compared_keys_.insert(key_in(result.job.key));
    // How long a program ran is mostly how long it took to start.
    std::erase_if(jobs.emplace_back(result).figures, [&](const Figure& figure) {
      return result.job.benchmark == "command" && figure.metric == "wall_time";
    });
  }
  results::NodeDetails details;
  if (node.was_surveyed) details = results::details_of(node.run.node.inventory, jobs, folder);
  details.command = node.was_surveyed ? record.command : "";
  details.verdict = to_string(Verdict{own}.outcome());
  if (std::ranges::any_of(jobs, &results::JobResult::finished) &&
      builder_.add(dump_json(results::merge_summary(jobs)), row) != nullptr) {
    judged_.details.push_back(std::move(details));
  } else {
    others_.emplace_back(std::move(row), std::move(details));
  }
}

std::vector<Finding> Standings::compare(const std::vector<BenchmarkSpec>& catalogue,
                                        const std::vector<Finding>& so_far) {
  judged_.fleet = builder_.finish();
  judged_.fleet.problems.clear();
  if (judged_.fleet.nodes.empty()) return {};
  std::erase_if(compared_keys_, [&](const std::string& key) { return other_keys_.contains(key); });
  judged_.outliers = find_outliers(judged_.fleet, judged_.details, catalogue, [&](const results::FleetNode& node) {
    return results::read_samples(node, compared_keys_);
  });

  std::map<std::string_view, Findings> own;
  for (const PeerGroup& group : judged_.outliers.groups) {
    if (group.nodes.size() < min_nodes_to_compare) continue;
    own.try_emplace("");
    for (const std::size_t node : group.nodes) own.try_emplace(judged_.fleet.nodes[node].name);
  }
  for (const Finding& finding : so_far) {
    const auto list = own.find(finding.node);
    if (list != own.end() && !finding.node.empty() && finding.status >= Status::warn) list->second.push_back(&finding);
  }
  std::vector<Finding> findings;
  for (Finding& finding : std::exchange(judged_.outliers.verdict.findings, {})) {
    const auto list = own.find(finding.node);
    if (list == own.end() || has_no_place(finding) || !is_news(finding, list->second)) continue;
    // It stands for figures that cannot tell, though the work was all done.
    if (finding.status == Status::error) finding.status = Status::warn;
    findings.push_back(std::move(finding));
  }
  add_coverage(judged_.outliers, findings);
  for (Finding& finding : findings) finding.detail["source"] = "outliers";
  return findings;
}

JudgedFleet Standings::finish(const std::vector<const Finding*>& of_one_node) {
  Outliers& outliers = judged_.outliers;
  std::vector<results::FleetNode>& rows = judged_.fleet.nodes;
  if (!others_.empty()) {
    outliers.groups.push_back({.name = "not compared", .norms = std::vector<Norm>(judged_.fleet.metrics.size())});
  }
  for (auto& [row, details] : others_) {
    outliers.groups.back().nodes.push_back(rows.size());
    outliers.nodes.push_back(
        {.group = outliers.groups.size() - 1, .keys = std::vector<KeyStanding>(outliers.keys.size())});
    rows.push_back(std::move(row));
    judged_.details.push_back(std::move(details));
  }
  for (results::FleetMetric& metric : judged_.fleet.metrics) metric.values.resize(rows.size(), results::missing);

  std::map<std::string_view, NodeStanding*> standings;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    standings[rows[row].name] = &outliers.nodes[row];
    for (KeyStanding& cell : outliers.nodes[row].keys) {
      if (cell.status >= Status::warn)
        cell.status = results::is_missing(cell.deviation) ? Status::unchecked : Status::pass;
    }
  }
  for (const Finding* finding : of_one_node) {
    if (finding->status < Status::warn) continue;
    for (const std::string& key : keys_of(*finding)) {
      const auto column = std::ranges::find(outliers.keys, key);
      if (column == outliers.keys.end()) continue;
      Status& cell = standings.at(finding->node)->keys[column - outliers.keys.begin()].status;
      cell = std::max(cell, finding->status);
    }
  }
  return std::move(judged_);
}

}  // namespace gpuvet::judge
