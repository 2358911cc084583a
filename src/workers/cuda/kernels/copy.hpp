#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "workers/gpu/kernels/tally.hpp"

namespace gpuvet::gpu {

struct CopyShape {
  /// 0 gives every thread one 16-byte word, which is fastest within a GPU's own memory.
  unsigned blocks = 0;
  unsigned threads = 512;
};

/// Both ends are aligned to 16 bytes; the size need not be.
void launch_copy(void* to, const void* from, std::size_t bytes, CopyShape shape, cudaStream_t stream);

/// Writes the bytes of the random sequence `seed`.
void launch_fill_random(void* buffer, std::size_t bytes, std::uint64_t seed, cudaStream_t stream);
/// Counts the 8-byte words that differ from it.
void launch_check_random(const void* buffer, std::size_t bytes, std::uint64_t seed, Tally* tally, cudaStream_t stream);

}  // namespace gpuvet::gpu
