#pragma once

#include <algorithm>
#include <cstdint>

#include "workers/gpu/kernels/tally.hpp"

namespace gpuvet::gpu {

inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned whole_warp = 0xFFFFFFFFU;

/// Launch shape of the kernels that fill and check, which loop over the rest.
inline constexpr unsigned helper_threads = 256;
inline unsigned helper_blocks(std::size_t items) {
  return static_cast<unsigned>(std::min<std::size_t>(items / helper_threads + 1, 8192));
}

__device__ inline std::size_t thread_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::size_t thread_count() { return std::size_t{gridDim.x} * blockDim.x; }

__device__ inline void count_wrong(Tally* tally, std::size_t index) {
  atomicAdd(&tally->wrong, 1ULL);
  atomicMin(&tally->first_wrong, index);
}

template <class T>
__device__ T warp_sum(T value) {
  for (unsigned lanes = warp_threads / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(whole_warp, value, lanes);
  return value;
}
#ifndef GPUVET_HIP  // workers/hip/include has these for AMD.
__device__ inline std::uint32_t sm_id() {
  std::uint32_t id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

/// The same clock on every SM.
__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
  return time;
}
#endif
}  // namespace gpuvet::gpu
