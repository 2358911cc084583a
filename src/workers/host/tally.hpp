#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "workers/sdk/sampling.hpp"

namespace gpuvet::host {

/// The mean of any number of values, in bounded memory. Past `max_samples`, each sample is the mean of 2, then 4,
/// then 8 successive values.
class Tally {
 public:
  static constexpr std::size_t max_samples = 10000;

  void add(double value);
  /// Needs at least one value.
  sdk::Measurement measurement() const;

 private:
  std::vector<double> samples_;
  std::uint64_t batch_size_ = 1;
  std::uint64_t count_ = 0;
  // The wider type cannot overflow, whatever finite values a program sends.
  long double sum_ = 0;
  long double batch_sum_ = 0;
};

}  // namespace gpuvet::host
