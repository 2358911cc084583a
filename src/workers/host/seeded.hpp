#pragma once

#include <cstdint>

namespace gpuvet::host {

/// SplitMix64, read by position: any thread can make any element, and a verifier needs no second copy of the data.
class SeededBits {
 public:
  explicit SeededBits(std::uint64_t seed) : origin_(mix(seed)) {}

  std::uint64_t operator[](std::uint64_t index) const { return mix(origin_ + ((index + 1) * 0x9e3779b97f4a7c15U)); }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t origin_;
};

}  // namespace gpuvet::host
