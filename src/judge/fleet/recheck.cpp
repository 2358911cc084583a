#include "judge/fleet/recheck.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "judge/fleet/host_names.hpp"
#include "judge/outliers/grouping.hpp"
#include "protocol/reading.hpp"

namespace gpuvet::judge {
namespace {

/// Enough to tell what is usual, and more than the doubted, who would else be what is usual.
std::size_t partners_for(std::size_t doubted) { return std::max(fleet::min_nodes_to_pass - 1, doubted + 1); }

void name_partners(Finding& finding, const std::vector<std::string>& partners) {
  finding.action += fmt::format("{}Only a run beside good nodes can clear it, so repeat this one with {} added.",
                                finding.action.empty() ? "" : " ", some_hosts(partners));
  finding.detail["recheck_with"] = network::compress_hosts(partners);
}

class Rechecks {
 public:
  Rechecks(const results::RunRecord& fleet, const NodeKinds& kinds)
      : fleet_(fleet), kinds_(kinds), nodes_(fleet.nodes.begin(), fleet.nodes.end()) {
    for (const results::FleetStep& step : fleet.steps) {
      const auto is_team = [](const auto& group) { return group.size() > 1; };
      if (std::ranges::any_of(step.groups, is_team)) team_keys_.insert(step.key);
    }
  }

  void add_to(std::vector<Finding>& findings) const {
    std::map<std::string, Json> earlier = earlier_doubts();
    std::set<std::string> doubted;
    std::set<std::string> unfit;
    for (const auto& [node, doubt] : earlier) doubted.insert(node);
    for (const Finding& finding : findings) {
      if (is_doubt(finding)) doubted.insert(finding.node);
      if (finding.status >= Status::error && !nodes_.contains(finding.peer)) unfit.insert(finding.node);
    }
    std::map<std::string, Kind> like;
    for (const std::string& node : fleet_.nodes) {
      if (!kinds_.contains(node)) continue;
      Kind& kind = like[kinds_.at(node)];
      if (doubted.contains(node)) {
        ++kind.doubted;
      } else if (!unfit.contains(node)) {
        kind.good.push_back(node);
      }
    }
    for (auto& [name, kind] : like) kind.good.resize(std::min(kind.good.size(), partners_for(kind.doubted)));
    const Kind none;
    const auto kind_of = [&](const std::string& node) -> const Kind& {
      return kinds_.contains(node) ? like.at(kinds_.at(node)) : none;
    };

    for (Finding& finding : findings) {
      if (!is_doubt(finding) || kind_of(finding.node).good.empty()) continue;
      name_partners(finding, kind_of(finding.node).good);
      earlier.erase(finding.node);
    }
    for (const auto& [node, doubt] : earlier) {
      const auto partners = network::expand_hosts(doubt.at("recheck_with").get<std::string>());
      // A small fleet has no more to offer than it had then.
      if (kind_of(node).good.size() >= std::min(partners.size(), partners_for(kind_of(node).doubted))) continue;
      name_partners(findings.emplace_back(not_cleared(node, doubt)), partners);
    }
  }

 private:
  struct Kind {
    std::size_t doubted = 0;
    std::vector<std::string> good;
  };

  static Finding not_cleared(const std::string& node, const Json& doubt) {
    const auto run = doubt.at("run").get<std::string>();
    return {.status = Status::error,
            .code = "not-cleared",
            .check = doubt.at("check").get<std::string>(),
            .node = node,
            .message = fmt::format("Its fault in {} showed only beside other nodes.", run),
            .cause = "This run has not held it against enough good nodes of its kind to show that the fault is gone.",
            .subject = "node",
            .detail = {{"run", run}}};
  }

  std::map<std::string, Json> earlier_doubts() const {
    std::map<std::string, Json> doubts;
    for (const Json& doubt : fleet_.options.value("doubted", Json::array())) {
      const auto node = doubt.at("node").get<std::string>();
      if (nodes_.contains(node)) doubts.emplace(node, doubt);
    }
    return doubts;
  }

  /// Whether it makes a bad node by what a run of that node alone would not show.
  bool is_doubt(const Finding& finding) const {
    if (finding.status < Status::error || !nodes_.contains(finding.node) || nodes_.contains(finding.peer)) return false;
    if (finding.detail.contains("source") && finding.detail.at("source") == "outliers") return true;
    return finding.code == "cut-off" || (finding.status == Status::fail && team_keys_.contains(finding.check));
  }

  const results::RunRecord& fleet_;
  const NodeKinds& kinds_;
  std::set<std::string> nodes_;
  std::set<std::string> team_keys_;
};

}  // namespace

Json doubts_in(const Json& verdict, const std::string& run) {
  return reading("verdict.json of " + run, [&] {
    Json doubts = Json::array();
    for (const Json& finding : verdict.at("findings")) {
      const Json detail = finding.value("detail", Json());
      if (!detail.contains("recheck_with")) continue;
      doubts.push_back({{"node", finding.at("node").get<std::string>()},
                        {"check", finding.at("check").get<std::string>()},
                        {"run", detail.value("run", run)},
                        {"recheck_with", detail.at("recheck_with").get<std::string>()}});
    }
    return doubts;
  });
}

std::string kind_of_node(const machine::Inventory& inventory) {
  if (inventory.gpus.empty()) return {};
  return fmt::format("{} x {}", std::bit_ceil(inventory.gpus.size()), inventory.gpus.front().name);
}

void add_rechecks(std::vector<Finding>& findings, const results::RunRecord& fleet, const NodeKinds& kinds) {
  reading("doubted nodes in run.json", [&] { Rechecks(fleet, kinds).add_to(findings); });
}

}  // namespace gpuvet::judge
