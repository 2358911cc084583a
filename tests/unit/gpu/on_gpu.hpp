#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "workers/gpu/kernels/tally.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::gpu {

/// Skips the test where there is no GPU, and otherwise gives it a stream on the first.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0) GTEST_SKIP() << "no GPU: " << cudaGetErrorString(status);
    stream_.emplace();
  }

  cudaStream_t stream() const { return stream_.value().get(); }  // NOLINT(bugprone-unchecked-optional-access)

  /// Doing it twice restores the buffer.
  void flip_bit(const Buffer& buffer, std::size_t byte, unsigned bit) const {
    ASSERT_LT(byte, buffer.bytes());
    std::uint8_t value = 0;
    copy_and_wait(&value, buffer.data<std::uint8_t>() + byte, 1, stream());
    value = static_cast<std::uint8_t>(value ^ (1U << bit));
    copy_and_wait(buffer.data<std::uint8_t>() + byte, &value, 1, stream());
  }

 private:
  std::optional<Stream> stream_;
};

inline void expect_only_wrong(const Tally& tally, std::size_t index) {
  EXPECT_EQ(tally.wrong, 1U);
  EXPECT_EQ(tally.first_wrong, index);
}

}  // namespace gpuvet::gpu
