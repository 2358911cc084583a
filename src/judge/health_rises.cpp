#include <fmt/format.h>

#include <algorithm>

#include "judge/health_rules.hpp"
#include "machine/health_history.hpp"

namespace gpuvet::judge {
namespace {

using machine::Rise;

/// Rises in a row, taken as one.
struct Burst {
  Rise rise;
  /// In the rule's period. A rise between readings that are further apart is spread evenly, which is the least that it
  /// proves.
  double rate = 0;
};

Burst worst_burst(const HealthScope& scope, const std::vector<Rise>& rises, double period_s) {
  Burst worst;
  for (auto last = rises.rbegin(); last != rises.rend() && scope.is_recent(last->to); ++last) {
    Rise sum{.to = last->to};
    for (auto first = last; first != rises.rend() && (period_s > 0 || scope.is_recent(first->to)); ++first) {
      sum.from = first->from;
      sum.amount += first->amount;
      const double span = sum.to - sum.from;
      const double rate = period_s > 0 && span > period_s ? sum.amount * period_s / span : sum.amount;
      if (rate > worst.rate) worst = {sum, rate};
      if (period_s > 0 && span > period_s) break;
    }
    if (period_s == 0) break;
  }
  return worst;
}

Finding rise_finding(const HealthCase& one, const RiseRule& rule, const std::string& link, const Burst& burst) {
  const double span = burst.rise.to - burst.rise.from;
  std::string message =
      fmt::format("{}{}: {:.0f}{}, seen {}.", rule.what, link.empty() ? "" : " on link " + link, burst.rise.amount,
                  span >= 1 ? " in " + span_text(span) : "", one.scope->ago(burst.rise.to));
  if (rule.limit > 0) message += fmt::format(" The limit is {:g} in {}.", rule.limit, span_text(rule.period_s));
  return with_figure(one.finding(rule.status, rule.code, std::move(message), rule.cause, rule.action), burst.rate,
                     rule.limit, rule.period_s > 0 ? fmt::format("per {:g} s", rule.period_s) : "events");
}

}  // namespace

std::optional<Finding> broken_rule(const HealthCase& one, std::span<const RiseRule> rules) {
  const auto& counters = one.scope->health.history.counters;
  std::optional<Finding> gravest;
  for (const RiseRule& rule : rules) {
    const std::string key = machine::history_key(one.reading, rule.counter);
    for (auto entry = counters.lower_bound(key); entry != counters.end() && entry->first.starts_with(key); ++entry) {
      const std::string rest = entry->first.substr(key.size());
      if (!rest.empty() && rest.front() != '/') continue;
      const Burst burst = worst_burst(*one.scope, entry->second.rises, rule.period_s);
      if (burst.rate <= rule.limit || (gravest && gravest->status >= rule.status)) continue;
      gravest = rise_finding(one, rule, rest.empty() ? "" : rest.substr(1), burst);
    }
  }
  return gravest;
}

Findings judge_rises(const HealthCase& one, std::span<const RiseRule> rules) {
  if (const auto broken = broken_rule(one, rules)) return {*broken};
  const machine::Health& health = one.scope->health;
  const bool has_baselines = std::ranges::all_of(one.reading.counters, [&](const auto& counter) {
    const auto found = health.history.counters.find(machine::history_key(one.reading, counter.first));
    return found != health.history.counters.end() && found->second.has_baseline;
  });
  if (has_baselines) return {};
  if (health.history_unsaved.empty()) {
    return {one.finding(Status::unchecked, "no-baseline", "Old counts; the next run judges their rise.")};
  }
  return {one.finding(health.policy.required.contains(one.check) ? Status::error : Status::unchecked, "no-baseline",
                      "No earlier counts to compare with.", "They cannot be kept: " + health.history_unsaved + ".",
                      "Set GPUVET_STATE_DIR to a folder that can be written.")};
}

double rise_in(const HealthCase& one, const std::string& counter, double span_s) {
  const machine::Health& health = one.scope->health;
  const auto found = health.history.counters.find(machine::history_key(one.reading, counter));
  if (found == health.history.counters.end()) return 0;
  double sum = 0;
  for (const Rise& rise : found->second.rises) sum += rise.from >= health.time - span_s ? rise.amount : 0;
  return sum;
}

}  // namespace gpuvet::judge
