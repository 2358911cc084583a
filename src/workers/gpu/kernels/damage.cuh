#pragma once

#include "workers/gpu/kernels/damage.hpp"
#include "workers/gpu/kernels/device.cuh"

namespace gpuvet::gpu {

/// `difference` has the bits of value `index` that are wrong.
__device__ inline void note_difference(Damage& own, std::uint64_t index, std::uint64_t difference) {
  if (difference == 0) return;
  own.values += 1;
  own.bits += __popcll(difference);
  own.first_bit = min(own.first_bit, static_cast<unsigned long long>(index * 64 + __ffsll(difference) - 1));
}

/// For whole warps. They add up first, or memory that is all wrong would take minutes of atomics.
__device__ inline void add_damage(Damage* total, const Damage& own) {
  if (!__any_sync(whole_warp, own.values != 0)) return;
  const unsigned long long values = warp_sum(own.values);
  const unsigned long long bits = warp_sum(own.bits);
  if (own.first_bit < total->first_bit) atomicMin(&total->first_bit, own.first_bit);
  if (threadIdx.x % warp_threads != 0) return;
  atomicAdd(&total->values, values);
  atomicAdd(&total->bits, bits);
}

}  // namespace gpuvet::gpu
