#pragma once

#include "workers/cuda/exact_tests.hpp"
#include "workers/gpu/buffer.hpp"
#include "workers/gpu/device.hpp"

namespace gpuvet::gpu {

/// Gives every SM of the current GPU the same work, and compares what they make of it.
class SmComparison {
 public:
  SmComparison(const Device& device, cudaStream_t stream);

  ExactRound run(const ExactTest& test, std::uint64_t seed, bool plants);

 private:
  std::vector<SmReport> launch(const ExactTest& test, std::uint64_t seed, const SmPlant& plant) const;

  cudaStream_t stream_;
  unsigned blocks_;
  unsigned shared_bytes_;
  Buffer a_;
  Buffer b_;
  Buffer reports_;
  /// Their numbers need not follow each other.
  std::vector<std::uint32_t> sms_;
};

}  // namespace gpuvet::gpu
