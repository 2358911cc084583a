#include "workers/host/tally.hpp"

#include <cmath>
#include <numeric>

namespace gpuvet::host {

void Tally::add(double value) {
  if (samples_.size() == max_samples) {
    for (std::size_t pair = 0; pair < max_samples / 2; ++pair) {
      samples_[pair] = std::midpoint(samples_[2 * pair], samples_[(2 * pair) + 1]);
    }
    samples_.resize(max_samples / 2);
    batch_size_ *= 2;
  }
  sum_ += value;
  batch_sum_ += value;
  if (++count_ % batch_size_ == 0) {
    samples_.push_back(static_cast<double>(batch_sum_ / static_cast<long double>(batch_size_)));
    batch_sum_ = 0;
  }
}

sdk::Measurement Tally::measurement() const {
  sdk::Measurement result{.value = static_cast<double>(sum_ / static_cast<long double>(count_)), .samples = samples_};
  if (samples_.size() > 1) {
    const double half_width = mean_interval(samples_).half_width();
    const Interval interval{.low = result.value - half_width, .high = result.value + half_width};
    // The spread of huge values overflows, and an event cannot hold infinity.
    if (std::isfinite(interval.low) && std::isfinite(interval.high)) result.interval = interval;
  }
  return result;
}

}  // namespace gpuvet::host
