#pragma once

#include <string>
#include <string_view>

/// The figures that tell what a job used, as against what it measured. They differ from the benchmarks' own names at
/// both ends, so that no pattern such as `STREAM_COPY_*` or `*_bw` takes them in.
namespace gpuvet::usage_metric {

inline constexpr const char* peak_memory = "usage_peak_memory";
inline constexpr const char* energy = "usage_energy";

inline std::string per_watt(const std::string& metric) { return "usage_" + metric + "_per_watt"; }

inline bool is_one(std::string_view metric) {
  return metric == peak_memory || metric == energy || (metric.starts_with("usage_") && metric.ends_with("_per_watt"));
}

}  // namespace gpuvet::usage_metric
