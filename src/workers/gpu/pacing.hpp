#pragma once

#include <cstdint>
#include <string>

#include "workers/sdk/benchmark.hpp"

namespace gpuvet::gpu {

/// How many steps of `step_time` each fill `window`; at least one.
std::int64_t steps_in(Seconds window, Seconds step_time);

/// `slowdown`, which Slowdown reads.
ParameterSpec slowdown_parameter();

/// Makes a healthy GPU really slower, to prove that a check would notice: it is given work that is not counted.
class Slowdown {
 public:
  explicit Slowdown(sdk::Job& job);
  /// The steps to do when `counted` are counted.
  std::int64_t padded(std::int64_t counted) const;
  /// `steps`, or the few more that whole steps can slow by the share asked for.
  std::int64_t fitted(std::int64_t steps) const;

 private:
  double share_;
};

// A GPU under a heavy load runs fast for some milliseconds, and is then slowed by its power limit. Burst and
// sustained rates are therefore measured apart, and never in one window.

inline constexpr Seconds burst_window{0.005};
/// The length of a sample under sustained load.
inline constexpr Seconds sustained_window{0.05};

/// Sleeps for as long as the GPU needs to forget a burst of that length.
void rest_before_burst(Seconds window);

/// Reports the median of bursts of `batch` steps, each after a rest.
void measure_burst(sdk::Job& job, const std::string& metric, std::int64_t batch, const sdk::Step& step);
/// Reports the mean rate once the power limit has set in, from samples of `batch` steps.
void measure_sustained(sdk::Job& job, const std::string& metric, std::int64_t batch, const sdk::Step& step);

/// `num_warmup` and `num_steps`, which measure_sustained reads. A burst is as long as its method says.
ParameterSpec sustained_warmup_parameter();
ParameterSpec sustained_steps_parameter();

/// `rates`, which wants_rate reads.
ParameterSpec rates_parameter();
/// `rate` is "burst" or "sustained".
bool wants_rate(const sdk::Job& job, const std::string& rate);

}  // namespace gpuvet::gpu
