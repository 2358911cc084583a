#pragma once

#include <future>
#include <memory>
#include <thread>

#include "machine/gpu_sensor.hpp"

namespace gpuvet::gpu {

/// Reads a GPU's sensors on another thread, since the driver may never answer for a GPU that hangs.
class UnblockingSensor {
 public:
  explicit UnblockingSensor(const std::string& uuid);
  UnblockingSensor(const UnblockingSensor&) = delete;
  UnblockingSensor& operator=(const UnblockingSensor&) = delete;
  /// Leaves the thread behind if it is stuck.
  ~UnblockingSensor();

  /// The reading that the last call asked for, if that has come.
  std::optional<GpuReading> read();
  /// As it was at the start.
  std::optional<double> power_limit_w() const { return power_limit_w_; }

 private:
  std::shared_ptr<const machine::GpuSensor> sensor_;
  std::optional<double> power_limit_w_;
  std::future<GpuReading> asked_;
  std::thread thread_;
};

}  // namespace gpuvet::gpu
