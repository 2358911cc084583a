#include "workers/cuda/tensor_answer.hpp"

#include <cuda_fp16.h>

#include <bit>
#include <cmath>

#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

/// Of a typical element's size. Rounding over the longest launch stays ten times below it.
constexpr double tolerance = 5e-3;

std::vector<std::uint16_t> random_halves(int count, std::uint64_t seed, TensorData data) {
  std::vector<std::uint16_t> halves(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < halves.size(); ++i) {
    const double real = random_real(seed, i);
    const double value = data == TensorData::full_range ? real : static_cast<int>(real * 3.99);
    halves[i] = static_cast<__half_raw>(__double2half(value)).x;
  }
  return halves;
}

std::vector<double> widened(const std::vector<std::uint16_t>& halves) {
  std::vector<double> values;
  values.reserve(halves.size());
  for (const std::uint16_t bits : halves) values.push_back(__half2float(__half_raw{bits}));
  return values;
}

/// Boyer and Moore's majority vote, for each element over all blocks.
std::vector<std::uint32_t> majority(std::span<const float> sums, std::size_t elements) {
  std::vector<std::uint32_t> winner(elements);
  std::vector<int> lead(elements, 0);
  for (std::size_t first = 0; first < sums.size(); first += elements) {
    for (std::size_t i = 0; i < elements; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(sums[first + i]);
      if (lead[i] == 0) winner[i] = bits;
      lead[i] += bits == winner[i] ? 1 : -1;
    }
  }
  return winner;
}

}  // namespace

TensorProblem make_tensor_problem(TensorShape shape, std::uint64_t seed, TensorData data) {
  TensorProblem problem{.a = random_halves(shape.rows * shape.depth, random_word(seed, 0), data),
                        .b = random_halves(shape.columns * shape.depth, random_word(seed, 1), data)};
  const auto a = widened(problem.a);
  const auto b = widened(problem.b);
  const auto depth = static_cast<std::size_t>(shape.depth);
  for (std::size_t row = 0; row < a.size(); row += depth) {
    for (std::size_t column = 0; column < b.size(); column += depth) {
      double& sum = problem.product.emplace_back();
      for (std::size_t k = 0; k < depth; ++k) sum += a[row + k] * b[column + k];
    }
  }
  return problem;
}

std::vector<std::uint64_t> count_wrong_sums(const TensorProblem& problem, std::span<const float> sums,
                                            std::int64_t chunks) {
  const std::size_t elements = problem.product.size();
  const auto products = static_cast<double>(chunks * products_in_chunk);
  double squares = 0;
  for (const double value : problem.product) squares += value * value;
  const double allowed = tolerance * std::sqrt(squares / static_cast<double>(elements)) * products;

  const auto usual = majority(sums, elements);
  std::vector<std::uint64_t> wrong(sums.size() / elements);
  for (std::size_t block = 0; block < wrong.size(); ++block) {
    for (std::size_t i = 0; i < elements; ++i) {
      const float sum = sums[(block * elements) + i];
      const bool is_close = std::abs(sum - (problem.product[i] * products)) <= allowed;
      if (!is_close || std::bit_cast<std::uint32_t>(sum) != usual[i]) ++wrong[block];
    }
  }
  return wrong;
}

}  // namespace gpuvet::gpu
