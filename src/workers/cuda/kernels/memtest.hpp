#pragma once

#include <cstdint>

#include "workers/gpu/kernels/damage.hpp"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {

/// What each 64-bit word of the memory under test should hold.
struct MemoryPattern {
  enum class Kind : std::uint8_t { address, constant, random };
  Kind kind;
  /// The constant, or the seed.
  std::uint64_t value;

  __host__ __device__ std::uint64_t word(std::uint64_t index) const {
    if (kind == Kind::constant) return value;
    if (kind == Kind::address) return index * sizeof(std::uint64_t);
    // Neighbours share one draw, since a draw for each would hold the memory back.
    const std::uint64_t drawn = random_word(value, index / 2);
    return index % 2 == 0 ? drawn : (drawn >> 32U | drawn << 32U) * 0x9E3779B97F4A7C15ULL;
  }
};

/// One visit to every word: it is checked, then written, or both.
struct Sweep {
  bool checks;
  bool writes;
  /// Whether the words hold the pattern's inverse before the sweep. One that writes leaves the opposite.
  bool inverted;
  bool descending;
};

/// A stretch of memory is a multiple of this.
inline constexpr std::size_t sweep_block_bytes = std::size_t{16} << 10U;

/// `first_word` is the index of the stretch's first word among all that are tested.
void launch_sweep(void* memory, std::size_t bytes, std::uint64_t first_word, MemoryPattern pattern, Sweep sweep,
                  Damage* damage, cudaStream_t stream);

}  // namespace gpuvet::gpu
