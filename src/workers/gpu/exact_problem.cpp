#include "workers/gpu/exact_problem.hpp"

#include <cmath>

namespace gpuvet::gpu {

unsigned reach_within(unsigned sum_bits, std::size_t depth) {
  return static_cast<unsigned>(std::sqrt(static_cast<double>((1ULL << sum_bits) - 1) / static_cast<double>(depth)));
}

bool is_product_of(const ExactInputs& inputs, std::span<const std::int32_t> product) {
  // Modulo 2^64, where an odd weight loses nothing.
  const auto wide = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  const std::uint64_t a_seed = inputs.a_seed();
  const std::uint64_t b_seed = inputs.b_seed();
  std::vector<std::uint64_t> weighted_b(inputs.depth);
  std::vector<std::uint64_t> weighted_product(inputs.side);
  for (std::size_t column = 0; column < inputs.side; ++column) {
    const std::uint64_t weight = random_word(~inputs.seed, column) | 1U;
    for (std::size_t k = 0; k < inputs.depth; ++k) {
      weighted_b[k] += weight * wide(small_integer(b_seed, (column * inputs.depth) + k, inputs.reach));
    }
    for (std::size_t row = 0; row < inputs.side; ++row) {
      weighted_product[row] += weight * wide(product[(column * inputs.side) + row]);
    }
  }
  for (std::size_t row = 0; row < inputs.side; ++row) {
    std::uint64_t sum = 0;
    for (std::size_t k = 0; k < inputs.depth; ++k) {
      sum += weighted_b[k] * wide(small_integer(a_seed, (row * inputs.depth) + k, inputs.reach));
    }
    if (sum != weighted_product[row]) return false;
  }
  return true;
}

ExactProblem::ExactProblem(std::size_t side, std::size_t depth, cudaStream_t stream)
    : inputs_{.side = side, .depth = depth},
      stream_(stream),
      a_(Buffer::on_device(side * depth)),
      b_(Buffer::on_device(side * depth)),
      product_(Buffer::on_device(side * side * sizeof(std::int32_t))) {}

void ExactProblem::draw(std::uint64_t seed, unsigned reach) {
  if (inputs_.seed == seed && inputs_.reach == reach) return;
  inputs_.seed = seed;
  inputs_.reach = reach;
  is_right_.reset();
  write_inputs(a_.data(), b_.data(), number_format::i8);
  launch_integer_product(a_.data<std::int8_t>(), b_.data<std::int8_t>(), product_.data<std::int32_t>(), inputs_.side,
                         inputs_.depth, stream_);
  check_launch();
}

void ExactProblem::write_inputs(void* a, void* b, NumberFormat format) const {
  launch_fill_integers(a, format, a_.bytes(), inputs_.a_seed(), inputs_.reach, stream_);
  launch_fill_integers(b, format, b_.bytes(), inputs_.b_seed(), inputs_.reach, stream_);
  check_launch();
}

void ExactProblem::write_answer(void* answer, NumberFormat format) const {
  launch_encode(answer, format, product_.data<std::int32_t>(), inputs_.side * inputs_.side, stream_);
  check_launch();
}

bool ExactProblem::answer_is_right() {
  if (!is_right_) is_right_ = is_product_of(inputs_, download<std::int32_t>(product_, stream_));
  return *is_right_;
}

}  // namespace gpuvet::gpu
