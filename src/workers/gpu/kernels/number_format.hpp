#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {

/// How a number is laid out. Values are put together from their bits, so that no floating-point unit has a part in
/// making the data or the answers that it is tested with.
struct NumberFormat {
  unsigned bytes;
  /// Zero for an integer.
  unsigned exponent_bits;

  __host__ __device__ constexpr unsigned bits() const { return 8 * bytes; }
  __host__ __device__ constexpr unsigned fraction_bits() const { return bits() - 1 - exponent_bits; }
  __host__ __device__ constexpr std::uint64_t top_exponent() const { return (1ULL << exponent_bits) - 1; }
  __host__ __device__ constexpr std::uint64_t bias() const { return top_exponent() / 2; }

  __host__ __device__ constexpr std::uint64_t compose(std::uint64_t sign, std::uint64_t exponent,
                                                      std::uint64_t fraction) const {
    return (sign << (bits() - 1)) | (exponent << fraction_bits()) | (fraction & ((1ULL << fraction_bits()) - 1));
  }

  /// The format must hold `value` exactly.
  __host__ __device__ constexpr std::uint64_t from_integer(std::int32_t value) const {
    if (exponent_bits == 0 || value == 0) return static_cast<std::uint32_t>(value) & (~0ULL >> (64 - bits()));
    const auto size = static_cast<std::uint64_t>(value < 0 ? -value : value);
    unsigned top = 0;
    for (unsigned step = 16; step > 0; step /= 2) top += (size >> (top + step)) != 0 ? step : 0;
    return compose(value < 0 ? 1 : 0, bias() + top, size << (fraction_bits() - top));
  }

  /// Random in every bit, and finite. Values with the same `scale` lie within a factor of 256, so that none of them
  /// is lost in a sum. Scales span all exponents whose products and sums the accumulator holds.
  __host__ __device__ std::uint64_t from_random(std::uint64_t random, std::uint32_t scale) const {
    if (exponent_bits == 0) return random >> (64 - bits());
    constexpr unsigned near = 8;
    const std::uint64_t lowest = exponent_bits < 8 ? 0 : (bias() / 2) + near;
    const auto scales = static_cast<std::uint32_t>(top_exponent() - (2 * lowest) - near + 1);
    return compose(random >> 63U, lowest + (scale % scales) + ((random >> 56U) % near), random);
  }
};

namespace number_format {
inline constexpr NumberFormat f64{8, 11};
inline constexpr NumberFormat f32{4, 8};
inline constexpr NumberFormat f16{2, 5};
inline constexpr NumberFormat bf16{2, 8};
inline constexpr NumberFormat e4m3{1, 4};
inline constexpr NumberFormat e5m2{1, 5};
inline constexpr NumberFormat i8{1, 0};
inline constexpr NumberFormat i32{4, 0};
}  // namespace number_format

/// Element `index` of a sequence of integers from -`reach` to `reach`.
__host__ __device__ inline std::int8_t small_integer(std::uint64_t seed, std::uint64_t index, unsigned reach) {
  const auto share = static_cast<unsigned>(random_word(seed, index / 4) >> (index % 4 * 16)) & 0xFFFFU;
  return static_cast<std::int8_t>(((share * ((2 * reach) + 1)) >> 16U) - reach);
}

}  // namespace gpuvet::gpu
