#pragma once

#include <span>

namespace gpuvet {

struct Interval {
  double low = 0;
  double high = 0;

  double half_width() const { return (high - low) / 2; }
  bool operator==(const Interval&) const = default;
};

// All of these need at least one value; the spread and the intervals need two.

double mean(std::span<const double> values);
double median(std::span<const double> values);
/// Linear interpolation at index q * (n - 1).
double quantile(std::span<const double> values, double q);
/// Divisor n - 1.
double standard_deviation(std::span<const double> values);

/// 95% interval of the mean of a time series. Neighbouring samples share clocks and temperature, so a long series
/// is cut into batches and the interval is that of the batch means.
Interval mean_interval(std::span<const double> series);
/// 95% interval of the median, from order statistics. Below 9 values it is their range.
Interval median_interval(std::span<const double> values);

}  // namespace gpuvet
