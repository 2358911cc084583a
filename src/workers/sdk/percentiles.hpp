#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "workers/sdk/job.hpp"

namespace gpuvet::sdk {

/// `<metric>_50`, `_90`, `_95`, `_99` and `_99.9` as SuperBench has them, which the benchmark declares as
/// `<metric>_<percentile>`. `reduce` is as Figure::reduce.
inline void report_percentiles(Job& job, const std::string& metric, std::vector<double> values,
                               const std::string& reduce = {}) {
  std::ranges::sort(values);
  for (const double percent : {50.0, 90.0, 95.0, 99.0, 99.9}) {
    const auto index = static_cast<std::size_t>(std::nearbyint(percent / 100 * static_cast<double>(values.size() - 1)));
    job.report(fmt::format("{}_{:g}", metric, percent), Measurement{.value = values[index]}, reduce);
  }
}

}  // namespace gpuvet::sdk
