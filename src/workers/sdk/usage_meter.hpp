#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/units.hpp"

namespace gpuvet::sdk {

/// What one GPU used. What could not be read is empty, never zero.
struct GpuUsage {
  std::optional<double> peak_memory_bytes;
  std::optional<double> energy_j;
  /// How far off the energy may be, since the sensors lag.
  double energy_margin_j = 0;
};

/// A load, and the part of it that was measured.
struct LoadSpan {
  Clock::time_point began;
  Clock::time_point from;
  Clock::time_point to;
};

/// Follows a GPU's memory, power and energy. All its driver calls are on a thread of its own, so they neither delay
/// nor hold the work that it follows.
class UsageMeter {
 public:
  explicit UsageMeter(const std::string& uuid);
  UsageMeter(const UsageMeter&) = delete;
  UsageMeter& operator=(const UsageMeter&) = delete;
  ~UsageMeter() { finish(); }

  /// For memory that may be given back before the next reading.
  void look_now();
  /// In watts. None if the load was too short for the sensor to follow, and for a MIG slice.
  std::optional<double> mean_power(const LoadSpan& load) const;
  /// Starts the last reading, so that several meters can be waited for at once.
  void stop();
  /// None if the driver gives no answer in time. The thread is then left behind.
  std::optional<GpuUsage> finish();
  /// After finish(): whether the thread that was left behind still runs.
  bool is_in_driver() const;

 private:
  struct Shared;
  static void follow(const std::string& uuid, Shared& shared);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace gpuvet::sdk
