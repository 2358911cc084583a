#include "workers/sdk/gpu_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace gpuvet::sdk {
namespace {

/// NVML's own values change no faster than this.
constexpr std::chrono::milliseconds reading_period{25};
/// Listing processes is far dearer than a reading.
constexpr int readings_per_listing = 20;

bool has_pid(const std::vector<GpuProcess>& processes, std::int64_t pid) {
  return std::ranges::find(processes, pid, &GpuProcess::pid) != processes.end();
}

void add_new(std::vector<GpuProcess>& known, const std::vector<GpuProcess>& seen) {
  for (const auto& process : seen) {
    if (!has_pid(known, process.pid)) known.push_back(process);
  }
}

}  // namespace

std::vector<GpuProcess> other_processes(std::vector<GpuProcess> listed, const std::vector<GpuProcess>& before,
                                        std::int64_t own_pid) {
  auto own = std::ranges::find(listed, own_pid, &GpuProcess::pid);
  if (own == listed.end()) {
    own = std::ranges::find_if(listed, [&](const GpuProcess& process) { return !has_pid(before, process.pid); });
  }
  if (own != listed.end()) listed.erase(own);
  return listed;
}

GpuWatch::GpuWatch(const std::string& uuid) : sensor_(machine::GpuSensor::open(uuid)), uuid_(uuid) {
  if (!sensor_) return;
  uuid_ = sensor_->uuid();
  before_ = sensor_->processes().value_or(std::vector<GpuProcess>{});
}

GpuWatch::Recording::Recording(const GpuWatch& watch) : watch_(watch) {
  if (!watch_.sensor_) return;
  latest_ = watch_.sensor_->read();
  thread_ = std::thread([this] { poll(); });
}

void GpuWatch::Recording::mark() {
  const std::scoped_lock lock(mutex_);
  if (watch_.sensor_) telemetry_.readings.push_back(latest_);
}

Telemetry GpuWatch::Recording::finish() {
  stop();
  if (watch_.sensor_) add_new(telemetry_.other_processes, others_now());
  return telemetry_;
}

void GpuWatch::Recording::poll() {
  std::unique_lock lock(mutex_);
  // The first listing comes late, by when the driver has forgotten the worker that ran before this one.
  for (int count = 1; !wake_.wait_for(lock, reading_period, [this] { return stopping_; }); ++count) {
    lock.unlock();
    const GpuReading reading = watch_.sensor_->read();
    const auto others = count % readings_per_listing == 0 ? others_now() : std::vector<GpuProcess>{};
    lock.lock();
    latest_ = reading;
    add_new(telemetry_.other_processes, others);
  }
}

void GpuWatch::Recording::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::vector<GpuProcess> GpuWatch::Recording::others_now() const {
  return other_processes(watch_.sensor_->processes().value_or(std::vector<GpuProcess>{}), watch_.before_, ::getpid());
}

}  // namespace gpuvet::sdk
