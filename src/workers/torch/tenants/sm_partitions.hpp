#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <vector>

#include "workers/gpu/device.hpp"

namespace gpuvet::ml {

/// Disjoint sets of the current GPU's SMs, as green contexts. Memory, its bandwidth and the L2 cache stay shared.
class SmPartitions {
 public:
  /// Each size is rounded down to what the GPU can split off, and one of them may be 0 for all that is left. It
  /// confirms that kernels keep to their SMs. Throws InputError for sizes that do not fit, and sdk::JobError.
  SmPartitions(const gpu::Device& device, const std::vector<int>& sm_counts);
  SmPartitions(const SmPartitions&) = delete;
  SmPartitions& operator=(const SmPartitions&) = delete;
  ~SmPartitions();

  /// What it really has.
  int sm_count(std::size_t partition) const;
  /// A new stream whose kernels run only there. It lasts as long as this does.
  cudaStream_t add_stream(std::size_t partition);
  /// Makes it the calling thread's context. Its stream alone would not tell cuDNN and cuBLAS of the partition, and they
  /// would choose kernels with larger clusters than it can launch.
  void enter(std::size_t partition) const;

 private:
  void confirm(const gpu::Device& device);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuvet::ml
