#pragma once

#include "workers/cuda/kernels/sm_report.hpp"
#include "workers/gpu/kernels/device.cuh"

namespace gpuvet::gpu {

/// One thread's results, folded together. Each step is one-to-one in the result and in what came before, so no single
/// wrong result can cancel out.
class Digest {
 public:
  __device__ explicit Digest(const SmPlant& plant)
      : flip_(sm_ == plant.sm && threadIdx.x == plant.thread ? 1ULL << plant.bit : 0), until_flip_(plant.result) {}

  __device__ void add(std::uint64_t result) {
    if (until_flip_-- == 0) result ^= flip_;
    state_ = ((state_ << 23 | state_ >> 41) ^ result) * 0x9E3779B97F4A7C15ULL;
  }
  __device__ void add(std::uint32_t result) { add(std::uint64_t{result}); }
  __device__ void add(int result) { add(static_cast<std::uint32_t>(result)); }
  __device__ void add(float result) { add(__float_as_uint(result)); }
  __device__ void add(double result) { add(static_cast<std::uint64_t>(__double_as_longlong(result))); }

  /// For the whole block.
  __device__ void hand_in(SmReport* reports) const {
    const unsigned long long sum = warp_sum<unsigned long long>(state_);
    if (threadIdx.x % warp_threads == 0) atomicAdd(&reports[blockIdx.x].digest, sum);
    if (threadIdx.x == 0) reports[blockIdx.x].sm = sm_;
  }

 private:
  std::uint32_t sm_ = sm_id();
  std::uint64_t flip_;
  unsigned until_flip_;
  std::uint64_t state_ = threadIdx.x + 1;
};

template <class... Parameters, class... Arguments>
cudaError_t launch_with_shared(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, unsigned shared_bytes,
                               cudaStream_t stream, Arguments... arguments) {
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes));
  if (status != cudaSuccess) return status;
  kernel<<<blocks, threads, shared_bytes, stream>>>(arguments...);
  return cudaGetLastError();
}

}  // namespace gpuvet::gpu
