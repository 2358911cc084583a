#pragma once

#include <span>

#include "judge/compare/series.hpp"
#include "judge/compare/statistics.hpp"

namespace gpuvet::compare {

/// A lone reading with no samples behind it may stray further than a normal distribution would have it.
inline constexpr double lone_reading_freedom = 5;
inline constexpr double steady_freedom = 30;
/// For a metric's lone readings to show their noise without help.
inline constexpr std::size_t enough_parts = 8;

/// How far a metric moved, on one part or on many, as the logarithm of new over old.
struct Shift {
  Part part = {};
  /// The owner that is its node.
  std::size_t node = 0;
  Both<double> values = {};
  double size = 0;
  /// What the readings themselves show. None if they show nothing.
  std::optional<Noise> noise = {};
  /// "samples", "runs", "ranks", "nodes" or "siblings".
  std::string_view basis = {};
  Both<int> runs = {1, 1};
};

/// Whether none of them has samples or repeats to show its noise.
bool are_lone(std::span<const Shift> shifts);

/// What makes the size of a speed's shift a gain.
inline double gain_sign(Better better) { return better == Better::higher ? 1 : -1; }

/// The trimmed mean of a part's readings on one side.
double level_of(const std::vector<Reading>& readings);

/// Both sides must have readings. None if the levels have no ratio: one is zero or infinite, or their signs differ.
std::optional<Shift> shift_of(const PartReadings& part, std::size_t node);

/// Of one or more parts together. Ranks share their node's luck, so from five nodes on, each node counts once.
Shift pooled(std::span<const Shift> shifts);

/// Runs differ by more than their own intervals say. `allowance` is by how much: one run's standard deviation.
Noise between_runs(const Shift& shift, double allowance);

}  // namespace gpuvet::compare
