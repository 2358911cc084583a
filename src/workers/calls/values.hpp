#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "workers/gpu/stream.hpp"

namespace gpuvet::calls {

enum class Storage { f32, f16 };

/// cuDNN's limit for a tensor, and 8 GiB on the host.
inline constexpr double max_elements = 0x1p31;

/// Uniform in [-1, 1], and exact in `storage`. Operands that differ in `which` are unrelated.
std::vector<float> random_values(Storage storage, std::size_t count, std::uint64_t seed, std::uint64_t which);

/// Numbers on the current GPU, which the host sees as floats.
class DeviceValues {
 public:
  /// All NaN, so that what is never written is wrong. Throws sdk::JobError, also if the host has no room for a copy.
  DeviceValues(Storage storage, std::size_t count, const gpu::Stream& stream);

  template <class T = void>
  T* data() const {
    return buffer_.data<T>();
  }
  std::size_t count() const { return count_; }

  void write(std::span<const float> values) const;
  /// Writes random_values, and gives them.
  std::vector<float> draw(std::uint64_t seed, std::uint64_t which) const;
  void clear() const;
  std::vector<float> read() const;

 private:
  Storage storage_;
  std::size_t count_;
  cudaStream_t stream_;
  gpu::Buffer buffer_;
};

}  // namespace gpuvet::calls
