#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace gpuvet::gpu {

/// Turing's mma.m16n8k8, Ampere's mma.m16n8k16, and Hopper's wgmma.m64n128k16. Each runs on later GPUs too, except
/// wgmma, which only Hopper has.
enum class TensorInstruction { mma8, mma16, wgmma };

/// Each SM multiplies the same A (rows x depth) by the same B (columns x depth, so transposed), from FP16 into FP32.
struct TensorShape {
  int rows;
  int columns;
  int depth;
};

constexpr TensorShape tensor_shape(TensorInstruction instruction) {
  return instruction == TensorInstruction::wgmma ? TensorShape{128, 128, 128} : TensorShape{256, 32, 64};
}

/// A chunk is this many products, summed in the tensor cores. Those truncate, so chunks are summed outside them.
inline constexpr int products_in_chunk = 16;

struct SmTiming {
  std::uint32_t sm;
  std::uint64_t nanoseconds;
  std::uint64_t cycles;
};

struct TensorWork {
  /// Row-major FP16.
  const std::uint16_t* a;
  const std::uint16_t* b;
  /// For each block, rows x columns: chunks x products_in_chunk x A x transposed B.
  float* sums;
  SmTiming* timings;
  unsigned chunks;
};

/// `shared_bytes` is more than half of an SM's shared memory, so that no two blocks share an SM.
cudaError_t launch_tensor(TensorInstruction instruction, const TensorWork& work, unsigned blocks,
                          std::size_t shared_bytes, cudaStream_t stream);

}  // namespace gpuvet::gpu
