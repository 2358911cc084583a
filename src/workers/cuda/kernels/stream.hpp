#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "workers/gpu/kernels/tally.hpp"

namespace gpuvet::gpu {

/// c = a; c = s * a; c = a + b; c = b + s * a; and a sum over a.
enum class StreamKernel { copy, scale, add, triad, read };

/// So many that the read kernel's atomic additions do not queue.
inline constexpr std::size_t read_sum_count = 4096;

struct StreamArrays {
  double* a;
  double* b;
  double* c;
  /// Even, for 16-byte accesses.
  std::size_t count;
  std::uint64_t seed;
  /// The read kernel adds the bits of `a`, as integers, to these.
  unsigned long long* read_sums;
};

void launch_stream_fill(const StreamArrays& arrays, cudaStream_t stream);
/// A launch for each pass, as in SuperBench; only the read kernel, which is ours alone, makes them all in one, since
/// the pause between launches would be nearly 1% of its short pass.
void launch_stream(StreamKernel kernel, const StreamArrays& arrays, unsigned block_threads, unsigned passes,
                   cudaStream_t stream);

// These work from the seed, and read neither `a` nor `b`.

/// Counts the elements of `c` that are not what `kernel` should have written.
void launch_stream_check(StreamKernel kernel, const StreamArrays& arrays, Tally* tally, cudaStream_t stream);
/// Adds to `*sum` what one launch of the read kernel should add to its sums.
void launch_expected_read_sum(const StreamArrays& arrays, unsigned long long* sum, cudaStream_t stream);

}  // namespace gpuvet::gpu
