#include "judge/outliers/learned_rules.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace gpuvet::judge {
namespace {

using results::is_missing;

/// No rule is tighter than the statistics ever are.
constexpr double least_loss = 0.035;
constexpr double least_lone_loss = 0.05;
/// Above the worst healthy node, since the next run will have a worse one.
constexpr double room = 1.25;

/// Differences of logarithms, the worst first.
using Deficits = std::vector<double>;

SlownessRule rule_at(std::size_t count, double deficit) { return {count, -std::expm1(-deficit)}; }

class Learner {
 public:
  Learner(const results::Fleet& fleet, const Outliers& outliers, const PeerGroup& group)
      : fleet_(fleet), outliers_(outliers), group_(group) {
    for (const std::size_t node : group.nodes) {
      (outliers.nodes[node].status == Status::fail ? failed_ : sound_).push_back(node);
    }
    unflagged_.insert(failed_.begin(), failed_.end());
  }

  LearnedRules run() {
    std::map<std::string, std::map<std::string_view, std::size_t>> by_key;
    for (std::size_t metric = 0; metric < fleet_.metrics.size(); ++metric) {
      const MetricKind& kind = outliers_.kinds[metric];
      // A rule cannot name a metric that has no key.
      if (kind.key.empty() || kind.role == MetricRole::note || kind.role == MetricRole::unknown) continue;
      by_key[kind.key][fleet_.metrics[metric].name] = metric;
    }
    LearnedRules learned;
    for (const auto& [key, metrics] : by_key) {
      KeyRules& rules = learned.keys.emplace_back(KeyRules{key});
      for (const auto& [name, metric] : metrics) add_metric(rules, metric);
      if (!rules.speeds.empty()) add_slowness(rules);
    }
    for (const std::size_t node : failed_) {
      if (unflagged_.contains(node)) learned.missed.push_back(fleet_.nodes[node].name);
    }
    return learned;
  }

 private:
  void add_metric(KeyRules& rules, std::size_t metric) {
    const std::vector<double>& values = fleet_.metrics[metric].values;
    const MetricRole role = outliers_.kinds[metric].role;
    const auto is_absent = [&](std::size_t node) { return is_missing(values[node]); };
    const auto is_bad = [&](std::size_t node) {
      if (role == MetricRole::speed) return values[node] <= 0;
      return !is_absent(node) && (role == MetricRole::pass_flag ? values[node] < 1 : values[node] != 0);
    };
    if (role == MetricRole::speed && is_missing(group_.norms[metric].centre)) return;
    if (role == MetricRole::speed) rules.speeds.push_back(metric);
    if (std::ranges::any_of(sound_, is_bad)) return;
    const bool is_required = std::ranges::none_of(sound_, is_absent);
    if (!is_required && role == MetricRole::speed) return;
    (is_required ? rules.required : rules.optional).push_back(metric);
    std::erase_if(unflagged_, [&](std::size_t node) { return is_bad(node) || (is_required && is_absent(node)); });
  }

  /// Only those that could matter to a rule.
  Deficits deficits_of(const KeyRules& rules, std::size_t node) const {
    Deficits deficits;
    for (const std::size_t metric : rules.speeds) {
      const double ratio = fleet_.metrics[metric].values[node] / group_.norms[metric].centre;
      const double slowdown = outliers_.kinds[metric].better == Better::higher ? 1 / ratio : ratio;
      if (slowdown > 1 + least_loss / 2 && std::isfinite(slowdown)) deficits.push_back(std::log(slowdown));
    }
    std::ranges::sort(deficits, std::greater{});
    return deficits;
  }

  /// Half of the most that one part has.
  std::size_t broad_count(const KeyRules& rules) const {
    std::map<std::optional<int>, std::size_t> by_part;
    std::size_t most = 0;
    for (const std::size_t metric : rules.speeds) {
      const MetricKind& kind = outliers_.kinds[metric];
      most = std::max(most, ++by_part[kind.gpu ? kind.gpu : kind.rank]);
    }
    return std::min(most, std::max<std::size_t>(2, most / 2));
  }

  void add_slowness(KeyRules& rules) {
    // The worst reading of any sound node, their worst second worst, and so on.
    Deficits reach(rules.speeds.size(), least_loss / 2);
    for (const std::size_t node : sound_) {
      const Deficits deficits = deficits_of(rules, node);
      for (std::size_t i = 0; i < deficits.size(); ++i) reach[i] = std::max(reach[i], deficits[i]);
    }
    // A few sound nodes do not show how far the next one may stray, but the limits allow for that.
    Deficits limits;
    for (const std::size_t metric : rules.speeds) {
      limits.push_back(std::abs(std::log(group_.norms[metric].limit / group_.norms[metric].centre)));
    }
    std::ranges::sort(limits);
    rules.rules.push_back(rule_at(1, std::max({least_lone_loss, room * reach.front(), room * limits.back()})));
    if (const std::size_t count = broad_count(rules); count > 1) {
      rules.rules.push_back(rule_at(count, std::max(room * reach[count - 1], limits[limits.size() / 2])));
    }
    const auto key = std::ranges::find(outliers_.keys, rules.key) - outliers_.keys.begin();
    for (const std::size_t node : failed_) {
      const bool has_failed_here = outliers_.nodes[node].keys[static_cast<std::size_t>(key)].status == Status::fail;
      if (unflagged_.contains(node) && flag(rules, deficits_of(rules, node), reach, has_failed_here)) {
        unflagged_.erase(node);
      }
    }
  }

  /// Whether a rule flags it. If none does and `may_add`, adds the one with the most room on both sides.
  static bool flag(KeyRules& rules, const Deficits& deficits, const Deficits& reach, bool may_add) {
    const auto flags = [&](const SlownessRule& rule) {
      return rule.count <= deficits.size() && -std::expm1(-deficits[rule.count - 1]) > rule.loss * 1.01;
    };
    if (std::ranges::any_of(rules.rules, flags)) return true;
    std::optional<std::size_t> best;
    double widest = 1.02;
    for (std::size_t i = 0; may_add && i < deficits.size(); ++i) {
      const double ratio = deficits[i] / std::max(reach[i], least_loss / room);
      if (ratio > widest) std::tie(best, widest) = std::pair(i, ratio);
    }
    if (best) rules.rules.push_back(rule_at(*best + 1, deficits[*best] / std::sqrt(widest)));
    return best.has_value();
  }

  const results::Fleet& fleet_;
  const Outliers& outliers_;
  const PeerGroup& group_;
  std::vector<std::size_t> sound_;
  std::vector<std::size_t> failed_;
  std::set<std::size_t> unflagged_;
};

}  // namespace

LearnedRules learn_rules(const results::Fleet& fleet, const Outliers& outliers, const PeerGroup& group) {
  return Learner(fleet, outliers, group).run();
}

}  // namespace gpuvet::judge
