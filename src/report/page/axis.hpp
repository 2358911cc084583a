#pragma once

#include <string>
#include <vector>

namespace gpuvet::page {

enum class Scale {
  linear,
  decimal_log,
  binary_log,  ///< For sizes: 1K, 32K, 1M.
  clock,       ///< Seconds since 1970, shown as the time of day.
};

struct Tick {
  double value;
  std::string label;
};

struct Axis {
  Scale scale;
  double low;
  double high;
  std::vector<Tick> ticks = {};

  /// From 0 at `low` to 1 at `high`.
  double share(double value) const;
};

/// Values beyond this size, or NaN, are not drawn.
bool can_be_drawn(double value);

/// One that takes in `low` to `high` with at most about `ticks` round marks. A logarithmic one needs `low` above zero.
Axis make_axis(Scale scale, double low, double high, int ticks);

}  // namespace gpuvet::page
