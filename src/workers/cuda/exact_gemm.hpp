#pragma once

#include "workers/cuda/exact_tests.hpp"
#include "workers/gpu/exact_problem.hpp"

namespace gpuvet::gpu {

/// Products of small integers on the current GPU, held against the answer of its integer units.
class ExactGemm {
 public:
  explicit ExactGemm(cudaStream_t stream);

  /// With `confirms`, the CPU checks the answer even if the GPU's units agree on it.
  ExactRound run(const ExactTest& test, std::uint64_t seed, bool plants, bool confirms);

 private:
  cudaStream_t stream_;
  ExactProblem problem_;
  Buffer a_;
  Buffer b_;
  Buffer product_;
  Buffer answer_;
  Buffer reports_;
  Counter<Damage> damage_;
};

}  // namespace gpuvet::gpu
