#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace gpuvet::gpu {

/// Word `index` of the random sequence `seed` (SplitMix64). Any word can be had without those before it, so a
/// checker works out what should be in memory without reading the input that it is checking.
__host__ __device__ inline std::uint64_t random_word(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t word = seed + ((index + 1) * 0x9E3779B97F4A7C15ULL);
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBULL;
  return word ^ (word >> 31U);
}

/// Uniform in [-1, 1), with every bit of the fraction random.
__host__ __device__ inline double random_real(std::uint64_t seed, std::uint64_t index) {
  return static_cast<double>(static_cast<std::int64_t>(random_word(seed, index)) >> 11U) * 0x1p-52;  // NOLINT
}

}  // namespace gpuvet::gpu
