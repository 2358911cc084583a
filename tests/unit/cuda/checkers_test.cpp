#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "unit/gpu/on_gpu.hpp"
#include "workers/cuda/kernels/copy.hpp"
#include "workers/cuda/kernels/stream.hpp"

namespace gpuvet::gpu {
namespace {

constexpr std::uint64_t seed = 2024;

class CopyCheckOnGpu : public OnGpu {
 protected:
  /// The last is more than the checking grid covers in one pass.
  static constexpr std::array<std::size_t, 7> sizes{1, 7, 8, 9, 4096, 100'003, 20'000'005};

  Buffer random_buffer(std::size_t bytes) const {
    Buffer buffer = Buffer::on_device(bytes);
    launch_fill_random(buffer.data(), bytes, seed, stream());
    return buffer;
  }
  Tally checked(const Buffer& buffer, std::size_t bytes, std::uint64_t expected_seed = seed) const {
    return result_of<Tally>(
        stream(), [&](Tally* tally) { launch_check_random(buffer.data(), bytes, expected_seed, tally, stream()); });
  }
};

TEST_F(CopyCheckOnGpu, OneFlippedBitIsFoundAnywhereInABufferOfAnySize) {
  for (const std::size_t bytes : sizes) {
    const Buffer buffer = random_buffer(bytes);
    for (const std::size_t byte : {std::size_t{0}, bytes / 2, bytes * 9 / 10, bytes - 1}) {
      SCOPED_TRACE(testing::Message() << "byte " << byte << " of " << bytes);
      EXPECT_EQ(checked(buffer, bytes).wrong, 0U);
      flip_bit(buffer, byte, byte % 8);
      expect_only_wrong(checked(buffer, bytes), byte / 8);
      flip_bit(buffer, byte, byte % 8);
    }
  }
}

TEST_F(CopyCheckOnGpu, AnotherRoutesDataIsWrongInEveryWord) {
  EXPECT_EQ(checked(random_buffer(4096), 4096, seed + 1).wrong, 512U);
}

TEST_F(CopyCheckOnGpu, TheCopyKernelWritesEveryByteAndNoMore) {
  constexpr std::size_t margin = 64;
  for (const std::size_t bytes : sizes) {
    const Buffer from = random_buffer(bytes + margin);
    const Buffer to = Buffer::on_device(bytes + margin);
    for (const CopyShape shape : {CopyShape{}, CopyShape{.blocks = 3, .threads = 96}}) {
      SCOPED_TRACE(testing::Message() << bytes << " bytes in " << shape.blocks << " blocks");
      fill_bytes(to, 0, stream());
      launch_copy(to.data(), from.data(), bytes, shape, stream());
      EXPECT_EQ(checked(to, bytes).wrong, 0U);
      std::vector<std::uint8_t> beyond(margin, 1);
      copy_and_wait(beyond.data(), to.data<std::uint8_t>() + bytes, margin, stream());
      EXPECT_THAT(beyond, testing::Each(0));
    }
  }
}

/// No multiple of any block, and more than the checking grid covers in one pass.
constexpr std::size_t count = 2'200'002;
constexpr std::array writing_kernels{StreamKernel::copy, StreamKernel::scale, StreamKernel::add, StreamKernel::triad};
constexpr std::array block_sizes{128U, 256U, 512U, 1024U};

struct Arrays {
  explicit Arrays(cudaStream_t stream) { launch_stream_fill(view, stream); }

  Buffer a = Buffer::on_device(count * sizeof(double));
  Buffer b = Buffer::on_device(count * sizeof(double));
  Buffer c = Buffer::on_device(count * sizeof(double));
  Buffer sums = Buffer::on_device(read_sum_count * sizeof(unsigned long long));
  StreamArrays view{.a = a.data<double>(),
                    .b = b.data<double>(),
                    .c = c.data<double>(),
                    .count = count,
                    .seed = seed,
                    .read_sums = sums.data<unsigned long long>()};
};

class StreamCheckOnGpu : public OnGpu {
 protected:
  void run(StreamKernel kernel, const Arrays& arrays, unsigned threads = 256) const {
    fill_bytes(arrays.c, 0xFF, stream());
    launch_stream(kernel, arrays.view, threads, 1, stream());
  }
  Tally checked(StreamKernel kernel, const Arrays& arrays) const {
    return result_of<Tally>(stream(), [&](Tally* tally) { launch_stream_check(kernel, arrays.view, tally, stream()); });
  }
  unsigned long long read_sum(const Arrays& arrays, unsigned threads, unsigned passes) const {
    fill_bytes(arrays.sums, 0, stream());
    launch_stream(StreamKernel::read, arrays.view, threads, passes, stream());
    check_launch();
    const auto sums = download<unsigned long long>(arrays.sums, stream());
    return std::accumulate(sums.begin(), sums.end(), 0ULL);
  }
  unsigned long long expected_sum(const Arrays& arrays) const {
    return result_of<unsigned long long>(
        stream(), [&](unsigned long long* sum) { launch_expected_read_sum(arrays.view, sum, stream()); });
  }
};

TEST_F(StreamCheckOnGpu, EachKernelPassesItsOwnCheckAndNoOther) {
  const Arrays arrays(stream());
  for (const StreamKernel kernel : writing_kernels) {
    for (const unsigned threads : block_sizes) {
      run(kernel, arrays, threads);
      for (const StreamKernel expected : writing_kernels) {
        EXPECT_EQ(checked(expected, arrays).wrong == 0, expected == kernel)
            << "kernel " << static_cast<int>(kernel) << " checked as " << static_cast<int>(expected);
      }
    }
  }
}

TEST_F(StreamCheckOnGpu, TheLowestBitOfOneResultIsFound) {
  const Arrays arrays(stream());
  for (const StreamKernel kernel : writing_kernels) {
    for (const std::size_t element : {std::size_t{0}, count / 2, count - 1}) {
      SCOPED_TRACE(testing::Message() << "kernel " << static_cast<int>(kernel) << ", element " << element);
      run(kernel, arrays);
      flip_bit(arrays.c, element * sizeof(double), 0);
      expect_only_wrong(checked(kernel, arrays), element);
    }
  }
}

TEST_F(StreamCheckOnGpu, ADamagedInputIsFoundThoughTheKernelUsedItRightly) {
  constexpr std::size_t element = 12'345;
  const Arrays arrays(stream());
  // The sign.
  flip_bit(arrays.a, (element * sizeof(double)) + 7, 7);
  for (const StreamKernel kernel : writing_kernels) {
    run(kernel, arrays);
    expect_only_wrong(checked(kernel, arrays), element);
  }
}

TEST_F(StreamCheckOnGpu, AResultThatWasNeverWrittenIsWrongEverywhere) {
  const Arrays arrays(stream());
  fill_bytes(arrays.c, 0xFF, stream());
  EXPECT_EQ(checked(StreamKernel::triad, arrays).wrong, count);
}

TEST_F(StreamCheckOnGpu, TheReadChecksumCountsEveryPass) {
  const Arrays arrays(stream());
  const auto words = download<unsigned long long>(arrays.a, stream());
  const auto on_host = std::accumulate(words.begin(), words.end(), 0ULL);
  EXPECT_EQ(expected_sum(arrays), on_host);
  for (const unsigned threads : block_sizes) {
    for (const unsigned passes : {1U, 6U}) EXPECT_EQ(read_sum(arrays, threads, passes), on_host * passes) << threads;
  }
}

TEST_F(StreamCheckOnGpu, OneFlippedBitChangesTheReadChecksum) {
  const Arrays arrays(stream());
  for (const std::size_t element : {std::size_t{0}, count / 2, count - 1}) {
    for (const unsigned bit : {0U, 31U, 52U, 63U}) {
      SCOPED_TRACE(testing::Message() << "element " << element << ", bit " << bit);
      flip_bit(arrays.a, (element * sizeof(double)) + (bit / 8), bit % 8);
      EXPECT_NE(read_sum(arrays, 256, 1), expected_sum(arrays));
      flip_bit(arrays.a, (element * sizeof(double)) + (bit / 8), bit % 8);
    }
  }
  EXPECT_EQ(read_sum(arrays, 256, 1), expected_sum(arrays));
}

}  // namespace
}  // namespace gpuvet::gpu
