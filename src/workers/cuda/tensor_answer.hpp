#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "workers/cuda/kernels/tensor.hpp"

namespace gpuvet::gpu {

enum class TensorData {
  /// From -3 to 3. They draw so little power that every healthy chip keeps its full clock.
  small_integers,
  /// Uniform in [-1, 1). They draw as much as real work, and the clock then depends on the chip and its heat.
  full_range,
};

/// The tensor kernel's inputs and their product, worked out on the host.
struct TensorProblem {
  /// FP16 bits.
  std::vector<std::uint16_t> a;
  std::vector<std::uint16_t> b;
  std::vector<double> product;
};

TensorProblem make_tensor_problem(TensorShape shape, std::uint64_t seed, TensorData data);

/// For each block, how many of its sums are wrong: too far from the host's, or different in any bit from what most
/// blocks have, since all do the same arithmetic.
std::vector<std::uint64_t> count_wrong_sums(const TensorProblem& problem, std::span<const float> sums,
                                            std::int64_t chunks);

}  // namespace gpuvet::gpu
