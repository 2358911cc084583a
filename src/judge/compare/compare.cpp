#include "judge/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/compare/breaks.hpp"
#include "judge/compare/changes.hpp"
#include "judge/compare/environment.hpp"

namespace gpuvet::compare {
namespace {

/// So that a loss of just the limit passes, however it rounds.
constexpr double rounding = 1e-9;
/// A measured loss as large as this does not pass for being noisy.
constexpr double gross_loss = 0.2;

void leave_out(std::vector<Series>& all, const std::string& pattern, Comparison& comparison) {
  const auto fits = [&](const Series& series) {
    return matches_whole(series.name, pattern) || matches_whole(series.kind.key, pattern);
  };
  if (std::erase_if(all, fits) == 0)
    comparison.notes.push_back(fmt::format("--ignore '{}' matches no metric", pattern));
}

std::string examples(const std::set<std::string>& names) {
  return names.size() == 1 ? *names.begin() : fmt::format("{} and {} more", *names.begin(), names.size() - 1);
}

/// The same number of GB/s and of Gb/s would pass for no change.
void leave_out_mixed_units(std::vector<Series>& all, const Both<const Side*>& sides, Comparison& comparison) {
  std::erase_if(all, [&](const Series& series) {
    std::set<std::string> units;
    for (const bool is_new : {false, true}) {
      const auto& declared = sides.of(is_new)->declared;
      for (const Column& column : series.columns.of(is_new)) {
        const auto found = declared.find(column.metric->name);
        if (found != declared.end()) units.insert(found->second.all_units.begin(), found->second.all_units.end());
      }
    }
    if (units.size() < 2) return false;
    comparison.problems.push_back(fmt::format("{} is in {}, so it is not compared; report it in one unit", series.name,
                                              join({units.begin(), units.end()}, " and in ")));
    return true;
  });
}

/// The top of the interval, as a loss.
double worst_loss(const Change& change) {
  if (!change.interval) return change.loss();
  return change.better == Better::higher ? -change.interval->low : change.interval->high;
}

/// Where nothing can be told, the gate goes by the change that was measured.
void apply_gate(Comparison& comparison, double limit) {
  std::set<std::string> undirected;
  std::set<std::string> noisy;
  std::set<std::string> doubtful;
  for (std::vector<Change>* changes : {&comparison.metrics, &comparison.parts}) {
    for (Change& change : *changes) {
      const bool is_beyond = change.status != Status::noise && change.loss() > limit + rounding;
      change.fails_gate = is_beyond && change.bearing == Bearing::judged;
      if (is_beyond && change.bearing == Bearing::unknown) undirected.insert(change.metric);
      const bool is_judged_noise = change.status == Status::noise && change.bearing == Bearing::judged;
      if (is_judged_noise && worst_loss(change) > limit) noisy.insert(change.metric);
      if (is_judged_noise && change.loss() > std::max({limit, gross_loss, 5 * change.allowance}))
        doubtful.insert(change.metric);
    }
  }
  if (!undirected.empty()) {
    comparison.problems.push_back(
        fmt::format("{} changed by more than the limit, and nothing says which way is better; leave it out with "
                    "--ignore, or have the benchmark report `better`",
                    examples(undirected)));
  }
  if (!doubtful.empty()) {
    comparison.problems.push_back(
        fmt::format("{} measured over {:g}% worse, with too much noise to tell if that is real; measure again",
                    examples(doubtful), gross_loss * 100));
  }
  if (!noisy.empty()) {
    comparison.notes.push_back(
        fmt::format("the noise could hide a loss of {:g}% in {}; measure for longer, or give more runs", limit * 100,
                    examples(noisy)));
  }
}

}  // namespace

Comparison compare(const Side& before, const Side& after, const Policy& policy) {
  if ((before.is_milabenchs && after.has_own_workloads) || (after.is_milabenchs && before.has_own_workloads)) {
    throw InputError(
        fmt::format("of {} and {}, one is milabench's and one is of gpuvet's procurement suite, which "
                    "measure by different methods; compare runs of the same tool",
                    before.name, after.name));
  }
  const Both<const Side*> sides{&before, &after};
  Comparison comparison{.old_name = before.name, .new_name = after.name};
  for (const Side* side : {&before, &after}) {
    for (const results::FleetProblem& problem : side->fleet.problems) comparison.problems.push_back(problem.text());
  }
  const Matching matching = match(sides);
  if (matching.is_unpaired) {
    comparison.notes.emplace_back(
        "the two have no node in common, so they are compared as fleets, and not part by part");
  }
  comparison.cards = matching.moves;
  compare_environments(sides, matching, comparison);

  std::vector<Series> all = series_of(sides, policy.catalogue);
  if (policy.ignored) leave_out(all, *policy.ignored, comparison);
  leave_out_mixed_units(all, sides, comparison);
  Breaks breaks(sides, matching);
  Changes changes(matching, policy.allowance);
  for (const Series& series : all) {
    std::vector<Shift> shifts = breaks.sift(series, readings_of(series, sides, matching));
    if (!shifts.empty()) changes.add(series, std::move(shifts));
  }
  changes.finish(comparison);
  comparison.breaks = breaks.finish(policy.limit.has_value());

  const auto counts = [&](const Change& change) { return !policy.limit || change.bearing != Bearing::described; };
  if (std::ranges::none_of(comparison.metrics, counts)) {
    comparison.problems.push_back(fmt::format("{} and {} have no figure in common to judge", before.name, after.name));
  }
  if (policy.limit) apply_gate(comparison, *policy.limit);
  return comparison;
}

}  // namespace gpuvet::compare
