#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace gpuvet::gpu {

/// Holds the stream until `*flag`, in pinned host memory, is not zero, or for `limit_ns` at most.
void launch_gate(const int* flag, std::uint64_t limit_ns, cudaStream_t stream);

}  // namespace gpuvet::gpu
