#pragma once

#include <utility>
#include <vector>

#include "monitor/sample.hpp"
#include "monitor/sampler/gpu_queries.hpp"

namespace gpuvet::monitor {

/// One of NVML's indices. Any call may hang.
class GpuReader {
 public:
  GpuReader(const MonitorNvml& nvml, unsigned index) : nvml_(nvml), gpu_{.index = index} {}

  GpuSample read(const Occasion& occasion);

 private:
  void attach(Seconds interval);
  void give_up(nvmlReturn_t status);

  const MonitorNvml& nvml_;
  GpuSample gpu_;
  Pacer attaching_{pace::gradual};
  /// Empty while the GPU cannot be reached.
  std::vector<std::pair<GpuQuery, Pacer>> queries_;
};

}  // namespace gpuvet::monitor
