#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

/// IEEE 754's 16-bit numbers, which g++ 11 lacks.
namespace gpuvet::sdk {

/// The exponent's bias in a float, less that in a half.
inline constexpr std::uint32_t half_bias_gap = 127 - 15;

inline float from_half(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10U) & 0x1FU;
  const std::uint32_t fraction = bits & 0x3FFU;
  auto size = std::bit_cast<float>(((exponent + half_bias_gap) << 23U) | (fraction << 13U));
  if (exponent == 0) size = static_cast<float>(fraction) * 0x1p-24F;
  if (exponent == 0x1F) {
    size = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  }
  return (bits & 0x8000U) != 0 ? -size : size;
}

/// Rounds toward zero. The value must be within a half's range.
inline std::uint16_t to_half(float value) {
  const float size = std::abs(value);
  const std::uint32_t bits = size < 0x1p-14F ? static_cast<std::uint32_t>(size * 0x1p24F)
                                             : (std::bit_cast<std::uint32_t>(size) >> 13U) - (half_bias_gap << 10U);
  return static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000U : 0U));
}

}  // namespace gpuvet::sdk
