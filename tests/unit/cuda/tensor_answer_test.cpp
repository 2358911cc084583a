#include "workers/cuda/tensor_answer.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>

namespace gpuvet::gpu {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr TensorShape shape{.rows = 16, .columns = 8, .depth = 64};
constexpr std::size_t elements = 128;
constexpr std::size_t blocks = 4;
constexpr std::int64_t chunks = 100;

std::vector<float> right_sums(const TensorProblem& problem, std::int64_t chunks_done = chunks) {
  std::vector<float> sums;
  for (std::size_t i = 0; i < blocks * elements; ++i) {
    const double products = static_cast<double>(chunks_done) * products_in_chunk;
    sums.push_back(static_cast<float>(problem.product.at(i % elements) * products));
  }
  return sums;
}

class TensorSums : public testing::TestWithParam<TensorData> {
 protected:
  static TensorProblem problem() { return make_tensor_problem(shape, 5, GetParam()); }
  static std::vector<std::uint64_t> wrong(const std::vector<float>& sums) {
    return count_wrong_sums(problem(), sums, chunks);
  }
};

TEST_P(TensorSums, RightSumsPass) { EXPECT_THAT(wrong(right_sums(problem())), ElementsAre(0, 0, 0, 0)); }

TEST_P(TensorSums, OneLowBitIsLaidAtItsOwnBlock) {
  for (std::size_t block = 0; block < blocks; ++block) {
    auto sums = right_sums(problem());
    float& sum = sums.at((block * elements) + 37);
    sum = std::bit_cast<float>(std::bit_cast<std::uint32_t>(sum) ^ 1U);
    std::vector<std::uint64_t> expected(blocks);
    expected.at(block) = 1;
    EXPECT_EQ(wrong(sums), expected);
  }
}

TEST_P(TensorSums, ANanIsWrongEvenIfEveryBlockHasIt) {
  auto sums = right_sums(problem());
  sums.back() = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(wrong(sums), ElementsAre(0, 0, 0, 1));
  sums.assign(sums.size(), std::numeric_limits<float>::quiet_NaN());
  EXPECT_THAT(wrong(sums), ElementsAre(elements, elements, elements, elements));
}

TEST_P(TensorSums, BlocksThatAgreeOnAWrongSumAreAllWrong) {
  auto sums = right_sums(problem());
  // As much as one wrong term in each product.
  for (std::size_t block = 0; block < blocks; ++block) sums.at((block * elements) + 3) += chunks * products_in_chunk;
  EXPECT_THAT(wrong(sums), ElementsAre(1, 1, 1, 1));
}

TEST_P(TensorSums, SkippedWorkIsWrong) { EXPECT_THAT(wrong(right_sums(problem(), chunks - 1)), Each(testing::Gt(0))); }

TEST_P(TensorSums, RoundingThatEveryBlockSharesPasses) {
  auto sums = right_sums(problem());
  for (float& sum : sums) sum *= 0.9999F;
  EXPECT_THAT(wrong(sums), Each(0));
}

TEST_P(TensorSums, TheSeedAloneDecidesTheData) {
  EXPECT_EQ(make_tensor_problem(shape, 5, GetParam()).a, problem().a);
  EXPECT_NE(make_tensor_problem(shape, 6, GetParam()).a, problem().a);
}

INSTANTIATE_TEST_SUITE_P(EachKindOfData, TensorSums,
                         testing::Values(TensorData::small_integers, TensorData::full_range));

TEST(TensorProblem, OnlySmallIntegersGiveWholeProducts) {
  const auto all_whole = Each(testing::Truly([](double value) { return value == std::round(value); }));
  EXPECT_THAT(make_tensor_problem(shape, 5, TensorData::small_integers).product, all_whole);
  EXPECT_THAT(make_tensor_problem(shape, 5, TensorData::full_range).product, testing::Not(all_whole));
}

}  // namespace
}  // namespace gpuvet::gpu
