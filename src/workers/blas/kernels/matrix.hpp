#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "workers/gpu/kernels/tally.hpp"

namespace gpuvet::gpu {

enum class Element { f64, f32, f16, bf16, e4m3, e5m2, e2m1, i8, i32 };

/// Uniform in [-1, 1), rounded to the type; for integers and FP4, uniform over all values.
void launch_fill_random(void* matrix, Element type, std::size_t count, std::uint64_t seed, cudaStream_t stream);
/// `value` is 1 or 2.
void launch_fill_constant(void* matrix, Element type, std::size_t count, double value, cudaStream_t stream);

/// Adds to `*sum` a number that depends on every byte and on its place.
void launch_checksum(const void* data, std::size_t bytes, unsigned long long* sum, cudaStream_t stream);

/// `batch` matrices, one after another, of `lines` x `depth` elements.
struct Operand {
  const void* data;
  Element type;
  std::size_t lines;
  /// Whether elements that follow each other in depth do so in memory.
  bool depth_contiguous;
};

struct Product {
  Operand a;
  Operand b;
  std::size_t depth;
  std::size_t batch;
  /// Column-major, a.lines x b.lines.
  const void* d;
  Element d_type;
  /// The error allowed, as a share of the root of the summed squares of an element's terms.
  double tolerance;
};

/// Works out one random element in every 64 x 64 tile of D in plain FP64, and counts those that D has wrong.
void launch_spot_check(const Product& product, std::uint64_t seed, Tally* tally, cudaStream_t stream);

}  // namespace gpuvet::gpu
