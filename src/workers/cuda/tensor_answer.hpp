#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "workers/cuda/kernels/tensor.hpp"

namespace gpuvet::gpu {

/// The tensor kernel's inputs and their product, worked out on the host.
struct TensorProblem {
  /// FP16 bits, uniform in [-1, 1).
  std::vector<std::uint16_t> a;
  std::vector<std::uint16_t> b;
  std::vector<double> product;
};

TensorProblem make_tensor_problem(TensorShape shape, std::uint64_t seed);

/// For each block, how many of its sums are wrong: too far from the host's, or different in any bit from what most
/// blocks have, since all do the same arithmetic.
std::vector<std::uint64_t> count_wrong_sums(const TensorProblem& problem, std::span<const float> sums,
                                            std::int64_t chunks);

}  // namespace gpuvet::gpu
