#pragma once

#include <optional>
#include <span>

#include "workers/gpu/buffer.hpp"
#include "workers/gpu/kernels/exact.hpp"

namespace gpuvet::gpu {

/// Square matrices of small integers, whose product has one right answer in every format.
struct ExactInputs {
  std::size_t side = 0;
  std::size_t depth = 0;
  std::uint64_t seed = 0;
  /// The elements run from -reach to reach.
  unsigned reach = 0;

  std::uint64_t a_seed() const { return random_word(seed, 0); }
  std::uint64_t b_seed() const { return random_word(seed, 1); }
  bool operator==(const ExactInputs&) const = default;
};

/// The largest reach at which no order of summing `depth` products needs more than `sum_bits` bits.
unsigned reach_within(unsigned sum_bits, std::size_t depth);

/// Freivalds's test, on the CPU and from the seed alone. It misses no single wrong element.
bool is_product_of(const ExactInputs& inputs, std::span<const std::int32_t> product);

/// Exact inputs on the current GPU, with the answer that its integer units give.
class ExactProblem {
 public:
  ExactProblem(std::size_t side, std::size_t depth, cudaStream_t stream);

  void draw(std::uint64_t seed, unsigned reach);
  /// Both are contiguous in depth.
  void write_inputs(void* a, void* b, NumberFormat format) const;
  /// Column-major.
  void write_answer(void* answer, NumberFormat format) const;
  /// Whether the CPU agrees with the answer. It is asked once for each draw.
  bool answer_is_right();

 private:
  ExactInputs inputs_;
  cudaStream_t stream_;
  Buffer a_;
  Buffer b_;
  Buffer product_;
  std::optional<bool> is_right_;
};

}  // namespace gpuvet::gpu
