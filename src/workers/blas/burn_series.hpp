#pragma once

#include <optional>
#include <vector>

#include "workers/sdk/sampling.hpp"

namespace gpuvet::gpu {

/// One GPU's throughput and sensors over a burn, in a bounded number of windows. Times count from the start.
class BurnSeries {
 public:
  explicit BurnSeries(Seconds burn_time);

  /// The work since the last call, and a reading if there is a sensor.
  void add(Seconds now, double operations, Seconds busy, const std::optional<GpuReading>& reading);

  /// In GFLOPS while at work, with a sample for each window. None if no work was done.
  std::optional<sdk::Measurement> throughput() const;
  /// The last quarter's throughput over the first's, in percent.
  std::optional<double> end_ratio() const;
  /// Once the load has set in.
  std::optional<double> mean_power_w() const;
  std::optional<double> max_temperature_c() const { return max_temperature_c_; }
  /// The share of the readings with heat or the power brake as a reason for the clock.
  std::optional<double> throttled_percent() const;

 private:
  struct Window {
    double operations = 0;
    Seconds busy{0};
    /// The last.
    std::optional<GpuReading> reading;
  };
  struct Mean {
    double sum = 0;
    double count = 0;

    void add(double value) { sum += value, ++count; }
    std::optional<double> value() const { return count > 0 ? std::optional(sum / count) : std::nullopt; }
  };

  void add_reading(Seconds now, const GpuReading& reading);

  Seconds window_time_;
  Seconds settling_time_;
  Seconds window_start_{0};
  std::vector<Window> windows_{1};
  Mean power_w_;
  Mean throttled_percent_;
  std::optional<double> max_temperature_c_;
};

}  // namespace gpuvet::gpu
