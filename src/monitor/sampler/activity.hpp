#pragma once

#include <optional>

#include "monitor/quantities.hpp"
#include "monitor/sampler/monitor_nvml.hpp"

namespace gpuvet::monitor {

/// A GPU's performance counters, through NVML's GPM, which Hopper and later have.
class Activity {
 public:
  /// NVML refreshes the counters every 100 ms, and wants more than that between two samples.
  static constexpr Seconds least_gap{0.11};

  Activity(const MonitorNvml& nvml, nvmlDevice_t device);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  /// Sets the means since the call before. The first call sets none, and one that comes too soon changes nothing.
  nvmlReturn_t read(GpuValues& values);

 private:
  const MonitorNvml& nvml_;
  nvmlDevice_t device_;
  nvmlGpmSample_t earlier_ = nullptr;
  nvmlGpmSample_t later_ = nullptr;
  /// When `earlier_` was filled.
  std::optional<Clock::time_point> sampled_;
};

}  // namespace gpuvet::monitor
