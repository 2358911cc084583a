#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "machine/gpu_sensor.hpp"

namespace gpuvet::sdk {

/// The processes in `listed` other than this one. In a container the driver lists the host's numbers, so ours is
/// then taken to be one that was not there `before` we made a context.
std::vector<GpuProcess> other_processes(std::vector<GpuProcess> listed, const std::vector<GpuProcess>& before,
                                        std::int64_t own_pid);

/// One GPU's sensors, and what ran on it before this process did.
class GpuWatch {
 public:
  explicit GpuWatch(const std::string& uuid);

  /// With the prefix that NVML knows it by, or as given if there is no NVML.
  const std::string& uuid() const { return uuid_; }

  /// Reads the sensors while it lives, on a thread of its own: a read between samples would see an idle GPU, and
  /// would itself give the GPU a rest.
  class Recording {
   public:
    explicit Recording(const GpuWatch& watch);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording() { stop(); }

    /// Notes the latest reading, for the sample just taken.
    void mark();
    Telemetry finish();

   private:
    void poll();
    void stop();
    std::vector<GpuProcess> others_now() const;

    const GpuWatch& watch_;
    std::mutex mutex_;
    std::condition_variable wake_;
    bool stopping_ = false;
    GpuReading latest_;
    Telemetry telemetry_;
    std::thread thread_;
  };

 private:
  std::unique_ptr<machine::GpuSensor> sensor_;
  std::string uuid_;
  std::vector<GpuProcess> before_;
};

}  // namespace gpuvet::sdk
