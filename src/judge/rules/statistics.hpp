#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gpuvet::rules {

struct Statistic {
  enum class Kind { count, min, max, mean, deviation, percentile };
  Kind kind;
  std::string name;
  int percent = 0;
};

/// count, min, max, mean, std, or p1 to p99.
std::optional<Statistic> statistic_named(std::string_view name);

/// NaN where it is undefined. None of `values` may be NaN, and they may be reordered.
double compute(const Statistic& statistic, std::span<double> values);

/// From a sum that keeps its rounding errors, so that the order of the nodes does not show in a report.
double steady_mean(std::span<const double> values);

}  // namespace gpuvet::rules
