#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "monitor/quantities.hpp"
#include "monitor/sampler/monitor_nvml.hpp"
#include "monitor/sampler/pacer.hpp"

namespace gpuvet::monitor {

struct GpuQuery {
  std::string_view name;
  Pace pace;
  /// Sets its own values, or empties them if it fails.
  std::function<nvmlReturn_t(GpuValues&)> read;
};

/// Everything that is asked of one GPU.
std::vector<GpuQuery> gpu_queries(const MonitorNvml& nvml, nvmlDevice_t device, Seconds interval);

}  // namespace gpuvet::monitor
