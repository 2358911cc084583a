#pragma once

// What nvcc gives every kernel, for hipcc.

#include <hip/hip_runtime.h>

#include <cstdint>
#include <type_traits>

#include "cuda_runtime_api.h"

// To the kernels a warp is 32 threads, so a wavefront of 64 is two warps. A shuffle stays within its half. A vote is of
// both, which is right wherever it only lets a warp skip work that would add nothing.
#define __shfl_xor_sync(mask, value, distance) __shfl_xor(value, distance, 32)
#define __any_sync(mask, predicate) __any(predicate)

#define __ffsll(value) __ffsll(static_cast<unsigned long long>(value))

/// A number may be another block's result, and is read past this compute unit's cache. For vectors it is only a hint.
template <class T>
__device__ T load_past_cache(const T* address) {
  if constexpr (std::is_arithmetic_v<T>) {
    return *static_cast<const volatile T*>(address);
  } else {
    return *address;
  }
}
#define __ldcg load_past_cache

template <class T>
__device__ void store_past_cache(T* address, const T& value) {
  *address = value;  // A compute unit's cache writes through.
}
#define __stcg store_past_cache

namespace gpuvet::gpu {

__device__ inline std::uint32_t sm_id() { return __smid(); }

/// The counter runs at 100 MHz, and on some cards at 25, so this is fit only for bounding a wait.
__device__ inline std::uint64_t nanoseconds() {
#ifdef __HIP_DEVICE_COMPILE__
  return static_cast<std::uint64_t>(wall_clock64()) * 10;
#else
  __builtin_unreachable();  // HIP 5 declares the clock only when it compiles for the GPU.
#endif
}

}  // namespace gpuvet::gpu
