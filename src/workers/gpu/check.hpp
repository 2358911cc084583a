#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace gpuvet::gpu {

/// Throws sdk::JobError unless `status` is success. `action` completes "CUDA could not ...".
void check(cudaError_t status, std::string_view action);

/// The same for the kernels launched since the last check.
inline void check_launch() { check(cudaGetLastError(), "launch a kernel"); }

}  // namespace gpuvet::gpu
