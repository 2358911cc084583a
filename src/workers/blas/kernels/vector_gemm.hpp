#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "workers/blas/kernels/matrix.hpp"

namespace gpuvet::gpu {

// From Ampere on, cuBLASLt does FP64 and FP16 products well only on the tensor cores: without them it reaches a third
// of what the vector units can do. This kernel is there to measure those units.

/// Whether the kernel takes this type and these sizes.
constexpr bool vector_gemm_takes(Element type, std::size_t m, std::size_t n, std::size_t k) {
  return (type == Element::f64 || type == Element::f16) && m % 256 == 0 && n % 128 == 0 && k % 8 == 0;
}

/// D = A x transposed B, all column-major: A is m x k, and B is n x k.
void launch_vector_gemm(Element type, const void* a, const void* b, void* d, std::size_t m, std::size_t n,
                        std::size_t k, cudaStream_t stream);

}  // namespace gpuvet::gpu
