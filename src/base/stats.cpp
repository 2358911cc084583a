#include "base/stats.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace gpuvet {
namespace {

/// Few enough that a batch outlasts the correlation between samples, and enough for a fair estimate of the spread.
constexpr std::size_t max_batches = 20;

/// Student's t at 97.5%, for 1 to max_batches - 1 degrees of freedom.
constexpr std::array<double, max_batches - 1> student_t{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365,
                                                        2.306,  2.262, 2.228, 2.201, 2.179, 2.160, 2.145,
                                                        2.131,  2.120, 2.110, 2.101, 2.093};

std::vector<double> sorted(std::span<const double> values) {
  std::vector<double> copy(values.begin(), values.end());
  std::ranges::sort(copy);
  return copy;
}

}  // namespace

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::span<const double> values) { return quantile(values, 0.5); }

double quantile(std::span<const double> values, double q) {
  const auto ordered = sorted(values);
  const double position = q * static_cast<double>(ordered.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, ordered.size() - 1);
  return std::lerp(ordered[below], ordered[above], position - static_cast<double>(below));
}

double standard_deviation(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

Interval mean_interval(std::span<const double> series) {
  const std::size_t batches = std::min(series.size(), max_batches);
  std::vector<double> means;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const std::size_t first = batch * series.size() / batches;
    means.push_back(mean(series.subspan(first, ((batch + 1) * series.size() / batches) - first)));
  }
  const double half = student_t.at(batches - 2) * standard_deviation(means) / std::sqrt(static_cast<double>(batches));
  const double centre = mean(series);
  return {.low = centre - half, .high = centre + half};
}

Interval median_interval(std::span<const double> values) {
  const auto ordered = sorted(values);
  const auto count = static_cast<double>(ordered.size());
  // The number of values below the median is binomial; this is its normal approximation, corrected for continuity.
  const double rank = std::floor(((count + 1) / 2) - (0.98 * std::sqrt(count)));
  const auto skipped = static_cast<std::size_t>(std::max(rank - 1, 0.0));
  return {.low = ordered[skipped], .high = ordered[ordered.size() - 1 - skipped]};
}

}  // namespace gpuvet
