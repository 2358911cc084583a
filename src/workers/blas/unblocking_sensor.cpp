#include "workers/blas/unblocking_sensor.hpp"

namespace gpuvet::gpu {

UnblockingSensor::UnblockingSensor(const std::string& uuid)
    : sensor_(machine::GpuSensor::open(uuid)), power_limit_w_(sensor_ ? sensor_->power_limit_w() : std::nullopt) {}

UnblockingSensor::~UnblockingSensor() {
  if (!thread_.joinable()) return;
  if (asked_.wait_for(Seconds(0.5)) == std::future_status::ready) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

std::optional<GpuReading> UnblockingSensor::read() {
  if (!sensor_) return std::nullopt;
  std::optional<GpuReading> reading;
  if (asked_.valid()) {
    if (asked_.wait_for(Seconds(0)) != std::future_status::ready) return std::nullopt;
    reading = asked_.get();
    thread_.join();
  }
  std::packaged_task<GpuReading()> task([sensor = sensor_] { return sensor->read(); });
  asked_ = task.get_future();
  thread_ = std::thread(std::move(task));
  return reading;
}

}  // namespace gpuvet::gpu
