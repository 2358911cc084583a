#include "judge/compare/shift.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpuvet::compare {
namespace {

/// A 95% interval is this many standard errors to each side. One from few samples is wider by itself.
constexpr double normal_quantile = 1.96;
/// Less than infinite, since an interval is itself an estimate.
constexpr double interval_freedom = 30;
/// Runs on the same day share the room's temperature, so that more than this many do not average out.
constexpr int most_independent_runs = 4;
constexpr std::size_t fewest_nodes = 5;

Estimate estimate_of(const std::vector<Reading>& readings) {
  if (readings.size() == 1) return {.value = readings.front().value};
  std::vector<double> values;
  values.reserve(readings.size());
  for (const Reading& reading : readings) values.push_back(reading.value);
  return trimmed_mean(std::move(values));
}

/// As a share of the level.
struct SideNoise {
  std::optional<Noise> noise;
  bool is_from_runs = false;
  double count = 1;
};

SideNoise noise_of(const std::vector<Reading>& readings, const Estimate& estimate) {
  const auto count = static_cast<double>(readings.size());
  std::optional<Noise> within;
  if (std::ranges::all_of(readings, [](const Reading& reading) { return reading.margin.has_value(); })) {
    std::vector<double> variances;
    variances.reserve(readings.size());
    for (const Reading& one : readings) variances.push_back(std::pow(one.margin.value_or(0) / normal_quantile, 2));
    within = Noise{.variance = trimmed_mean(std::move(variances)).value / count, .freedom = interval_freedom};
  }
  std::optional<Noise> across = estimate.noise;
  if (across) across->variance = estimate.value == 0 ? 0 : across->variance / estimate.value / estimate.value;
  if (across && !std::isfinite(across->variance)) across.reset();
  return {larger(across, within), across && (!within || across->variance > within->variance), count};
}

/// What the parts' own noise leaves in their mean.
std::optional<Noise> own_noise(std::span<const Shift> shifts) {
  Noise sum;
  for (const Shift& shift : shifts) {
    if (!shift.noise) return std::nullopt;
    sum = sum + *shift.noise;
  }
  sum.variance /= std::pow(static_cast<double>(shifts.size()), 2);
  return sum;
}

}  // namespace

bool are_lone(std::span<const Shift> shifts) {
  return std::ranges::none_of(shifts, [](const Shift& shift) { return shift.noise.has_value(); });
}

double level_of(const std::vector<Reading>& readings) { return estimate_of(readings).value; }

std::optional<Shift> shift_of(const PartReadings& part, std::size_t node) {
  const Estimate before = estimate_of(part.readings.before);
  const Estimate after = estimate_of(part.readings.after);
  Shift shift{.part = part.part,
              .node = node,
              .values = {before.value, after.value},
              .runs = {runs_in(part.readings.before), runs_in(part.readings.after)}};
  // Below zero a larger ratio is a fall.
  if (before.value != after.value) shift.size = std::copysign(1.0, before.value) * std::log(after.value / before.value);
  if (!std::isfinite(shift.size) || !std::isfinite(before.value)) return std::nullopt;

  const SideNoise old_noise = noise_of(part.readings.before, before);
  const SideNoise new_noise = noise_of(part.readings.after, after);
  if (old_noise.noise && new_noise.noise) {
    shift.noise = *old_noise.noise + *new_noise.noise;
  } else if (const SideNoise& known = old_noise.noise ? old_noise : new_noise; known.noise) {
    // A reading on the other side is taken to be as noisy as one on this.
    shift.noise = Noise{.variance = known.noise->variance * (1 + known.count), .freedom = known.noise->freedom};
  }
  if (shift.noise) shift.basis = old_noise.is_from_runs || new_noise.is_from_runs ? "runs" : "samples";
  return shift;
}

Shift pooled(std::span<const Shift> shifts) {
  std::map<std::size_t, std::vector<double>> by_node;
  std::vector<double> sizes;
  Both<std::vector<double>> values;
  for (const Shift& shift : shifts) {
    by_node[shift.node].push_back(shift.size);
    sizes.push_back(shift.size);
    for (const bool is_new : {false, true}) values.of(is_new).push_back(shift.values.of(is_new));
  }
  const bool by_nodes = by_node.size() >= fewest_nodes || by_node.size() == shifts.size();
  if (by_nodes) {
    sizes.clear();
    for (auto& [node, own] : by_node) sizes.push_back(trimmed_mean(std::move(own)).value);
  }
  const Estimate estimate = trimmed_mean(std::move(sizes));
  const auto own = own_noise(shifts);
  Shift all{.size = estimate.value, .noise = larger(estimate.noise, own), .basis = shifts.front().basis};
  if (estimate.noise && (!own || estimate.noise->variance > own->variance)) all.basis = by_nodes ? "nodes" : "ranks";
  for (const bool is_new : {false, true}) {
    all.values.of(is_new) = trimmed_mean(std::move(values.of(is_new))).value;
    all.runs.of(is_new) = shifts.front().runs.of(is_new) * static_cast<int>(by_node.size());
  }
  return all;
}

Noise between_runs(const Shift& shift, double allowance) {
  const auto share = [](int runs) { return 1.0 / std::min(runs, most_independent_runs); };
  return {.variance = allowance * allowance * (share(shift.runs.before) + share(shift.runs.after))};
}

}  // namespace gpuvet::compare
