#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace gpuvet::gpu {

/// One bit of one value in an array.
struct BitPlace {
  std::uint64_t index = 0;
  unsigned bit = 0;
};

/// What a bit-for-bit comparison found. The types are those of CUDA's 64-bit atomics.
struct Damage {
  unsigned long long values = 0;
  unsigned long long bits = 0;
  /// index x 64 + bit, so that one atomic minimum keeps the two together.
  unsigned long long first_bit = ~0ULL;

  BitPlace first() const { return {first_bit / 64, static_cast<unsigned>(first_bit % 64)}; }
  bool is_only(BitPlace place) const { return bits == 1 && first().index == place.index && first().bit == place.bit; }
};

/// Plants a fault in an array of values of `value_bytes` each.
void launch_flip(void* values, unsigned value_bytes, BitPlace place, cudaStream_t stream);

}  // namespace gpuvet::gpu
