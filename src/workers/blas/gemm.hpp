#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "workers/blas/format.hpp"
#include "workers/blas/lt.hpp"
#include "workers/blas/shapes.hpp"
#include "workers/gpu/stream.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::gpu {

/// cuBLASLt on the current GPU, with a stream to time it on.
struct Blas {
  Lt<cublasLtHandle_t> handle = make_lt(cublasLtCreate, cublasLtDestroy);
  Buffer workspace = Buffer::on_device(64 * mib);
  Timer timer;
};

enum class GemmData {
  random,
  /// Ones times twos, as SuperBench has them. They draw less power, so the GPU clocks higher.
  constant,
};

/// D = A x B with its data and the ways that cuBLASLt offers to do it: the one runner behind every GEMM benchmark.
class Gemm {
 public:
  /// With `any_layout`, ways that take A or B transposed are offered too, as far as the format allows.
  Gemm(const Blas& blas, GemmFormat format, GemmShape shape, GemmData data, bool any_layout, std::uint64_t seed);

  /// The library's favourite comes first, and is the one chosen at the start. Zero if it cannot do this GEMM.
  std::size_t ways() const { return ways_.size(); }
  void choose(std::size_t way) { chosen_ = way; }

  const Buffer& a() const { return a_; }
  const Buffer& b() const { return b_; }
  const Buffer& d() const { return d_; }
  /// Gives A and B new data.
  void draw(std::uint64_t seed);

  /// Queues one product.
  void launch() const;
  /// Queues a check of a sample of the last product against plain FP64 arithmetic.
  void launch_spot_check(Tally* tally) const;
  /// Of `calls` products, back to back.
  Seconds time(std::int64_t calls) const;

  /// Checks the last product in full against a repeat, and a sample of it against plain FP64 arithmetic. Constant
  /// data hides most faults, so the sample is then taken on random data, which stays in its place.
  void verify(sdk::Job& job);

 private:
  struct Layout {
    bool a_depth_contiguous;
    bool b_depth_contiguous;
    Lt<cublasLtMatmulDesc_t> operation;
    Lt<cublasLtMatrixLayout_t> a;
    Lt<cublasLtMatrixLayout_t> b;
    Lt<cublasLtMatrixLayout_t> d;
  };
  struct Way {
    const Layout* layout;
    /// None for our own kernel.
    std::optional<cublasLtMatmulAlgo_t> algorithm;
    /// In the library's order of preference for its layout.
    int rank;
  };

  cudaStream_t stream() const { return blas_.timer.stream().get(); }
  Lt<cublasLtMatrixLayout_t> describe(Element type, std::size_t rows, std::size_t columns) const;
  Lt<cublasLtMatmulDesc_t> describe_operation(bool a_depth_contiguous, bool b_depth_contiguous) const;
  void add_ways(bool a_depth_contiguous, bool b_depth_contiguous, int most);
  void add_cluster_variants(Way favourite);
  void fill_inputs() const;
  unsigned long long checksum() const;

  const Blas& blas_;
  GemmFormat format_;
  GemmShape shape_;
  GemmData data_;
  std::uint64_t seed_;
  Buffer a_;
  Buffer b_;
  Buffer d_;
  /// FP4 has a scale for each 16 elements; all are 1.
  std::optional<Buffer> unit_scales_;
  std::deque<Layout> layouts_;
  std::vector<Way> ways_;
  std::size_t chosen_ = 0;
};

}  // namespace gpuvet::gpu
