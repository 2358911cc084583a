#pragma once

#include "workers/blas/gemm.hpp"
#include "workers/gpu/exact_problem.hpp"
#include "workers/gpu/trial.hpp"

namespace gpuvet::gpu {

/// The format of `gpu-burn` for its two flags. Sums and results are FP32 or FP64, so that they can be exact.
GemmFormat burn_format(bool doubles, bool tensor_core);

enum class BurnData {
  /// Small integers. Each product is held against the answer of the integer units, so an error that repeats is found.
  exact,
  /// Uniform in [-1, 1), which draws the most power. Each product is held against the first, and a sample of the
  /// first against plain FP64 arithmetic.
  random,
};

struct BurnBatch {
  Seconds time{0};
  std::optional<Fault> fault = {};
};

/// One large product on the current GPU, over and over, with every element of every result compared.
class BurnLoad {
 public:
  static constexpr GemmShape shape{.m = 4096, .n = 4096, .k = 16384};

  /// Throws sdk::JobError if cuBLASLt cannot do it.
  explicit BurnLoad(const GemmFormat& format);

  /// Makes new inputs and their answer, which may itself show a fault.
  std::optional<Fault> prepare(BurnData data, std::uint64_t seed);
  /// Of the answer.
  std::uint64_t digest();
  /// With `plants`, one bit of the first product is flipped.
  BurnBatch run(std::int64_t products, bool plants);

 private:
  cudaStream_t stream() const { return blas_.timer.stream().get(); }

  NumberFormat input_;
  NumberFormat output_;
  Blas blas_;
  Gemm gemm_;
  ExactProblem problem_;
  Buffer answer_;
  Counter<Damage> damage_;
  Counter<Tally> tally_;
  Counter<unsigned long long> checksum_;
  BurnData data_ = BurnData::exact;
  std::uint64_t seed_ = 0;
};

}  // namespace gpuvet::gpu
