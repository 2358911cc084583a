#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace gpuvet::gpu {

struct Chase {
  /// The index reached.
  std::uint32_t index = 0;
  std::uint64_t nanoseconds = 0;
};

/// Block `block` of `blocks` makes `hops` dependent loads, `index = links[index]`; the others do nothing. So
/// successive calls can measure from one SM after another.
void launch_chase(const std::uint32_t* links, std::uint32_t start, unsigned hops, unsigned block, unsigned blocks,
                  Chase* result, cudaStream_t stream);

/// One thread that does nothing, or adds one to `*counter` if that is not null.
void launch_trivial(unsigned long long* counter, cudaStream_t stream);

}  // namespace gpuvet::gpu
