#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>
#include <set>

#include "unit/gpu/on_gpu.hpp"
#include "workers/gpu/exact_problem.hpp"
#include "workers/gpu/trial.hpp"

namespace gpuvet::gpu {
namespace {

namespace f = number_format;

TEST(NumberFormat, IntegersHaveTheBitsThatTheCpuGivesThem) {
  for (const std::int32_t value : {0, 1, -1, 7, -63, 4096, 8'128'512, -8'388'607}) {
    EXPECT_EQ(f::f32.from_integer(value), std::bit_cast<std::uint32_t>(static_cast<float>(value))) << value;
    EXPECT_EQ(f::f64.from_integer(value), std::bit_cast<std::uint64_t>(static_cast<double>(value))) << value;
    EXPECT_EQ(f::i32.from_integer(value), static_cast<std::uint32_t>(value)) << value;
  }
  EXPECT_EQ(f::f16.from_integer(-63), 0xD3E0U);
  EXPECT_EQ(f::bf16.from_integer(63), 0x427CU);
  EXPECT_EQ(f::e4m3.from_integer(7), 0x4EU);
  EXPECT_EQ(f::e5m2.from_integer(-7), 0xC7U);
  EXPECT_EQ(f::i8.from_integer(-127), 0x81U);
}

TEST(NumberFormat, RandomValuesAreFiniteAndUseEveryBit) {
  for (const NumberFormat format : {f::f64, f::f32, f::f16, f::bf16, f::e4m3, f::e5m2}) {
    std::uint64_t ones = 0;
    std::uint64_t zeros = 0;
    for (std::uint32_t i = 0; i < 5000; ++i) {
      const std::uint64_t bits = format.from_random(random_word(3, i), i);
      ASSERT_NE((bits >> format.fraction_bits()) & format.top_exponent(), format.top_exponent());
      ones |= bits;
      zeros |= ~bits;
    }
    EXPECT_EQ(ones & zeros, ~0ULL >> (64 - format.bits()));
  }
}

TEST(ExactInputs, NoSumOutgrowsItsBits) {
  EXPECT_EQ(reach_within(23, 2048), 63U);
  EXPECT_EQ(reach_within(23, 16384), 22U);
  std::set<int> values;
  for (std::uint64_t i = 0; i < 1000; ++i) values.insert(small_integer(5, i, 2));
  EXPECT_THAT(values, testing::ElementsAre(-2, -1, 0, 1, 2));
}

std::vector<std::int32_t> plain_product(const ExactInputs& inputs) {
  std::vector<std::int32_t> product(inputs.side * inputs.side);
  for (std::size_t i = 0; i < product.size(); ++i) {
    for (std::size_t k = 0; k < inputs.depth; ++k) {
      product[i] += small_integer(inputs.a_seed(), (i % inputs.side * inputs.depth) + k, inputs.reach) *
                    small_integer(inputs.b_seed(), (i / inputs.side * inputs.depth) + k, inputs.reach);
    }
  }
  return product;
}

TEST(ExactInputs, TheCpuMissesNoFlippedBitOfAProduct) {
  const ExactInputs inputs{.side = 6, .depth = 10, .seed = 9, .reach = 127};
  auto product = plain_product(inputs);
  EXPECT_TRUE(is_product_of(inputs, product));
  for (std::int32_t& element : product) {
    for (unsigned bit = 0; bit < 32; ++bit) {
      const std::int32_t right = element;
      element = static_cast<std::int32_t>(static_cast<std::uint32_t>(right) ^ (1U << bit));
      ASSERT_FALSE(is_product_of(inputs, product));
      element = right;
    }
  }
}

TEST(Trial, RoundsInARowPlantInEveryBit) {
  std::set<unsigned> bits;
  for (std::uint64_t seed = 1000; seed < 1064; ++seed) {
    const BitPlace place = place_to_plant(seed, 10, 64);
    EXPECT_LT(place.index, 10U);
    bits.insert(place.bit);
  }
  EXPECT_EQ(bits.size(), 64U);
}

TEST(Trial, AWrongRoundShowsInEveryLaterAnswer) {
  AnswerChain sound;
  AnswerChain faulty;
  std::vector<std::int64_t> answered;
  for (std::uint64_t round = 1; round <= 40; ++round) {
    const auto right = sound.add(round);
    const auto wrong = faulty.add(round == 3 ? 2 : round);
    if (!right) continue;
    if (round >= 15) answered.push_back(sound.rounds());
    EXPECT_EQ(right == wrong, round < 3);
  }
  EXPECT_THAT(answered, testing::ElementsAre(15, 16, 18, 20, 22, 24, 26, 28, 30, 32, 36, 40));
}

class CompareOnGpu : public OnGpu {
 protected:
  Damage compared(const Buffer& values, const std::vector<float>& expected, Zeros zeros = Zeros::differ) const {
    const Buffer right = upload<float>(expected, stream());
    return result_of<Damage>(stream(), [&](Damage* damage) {
      launch_compare(values.data(), right.data(), f::f32, expected.size(), zeros, damage, stream());
    });
  }
};

TEST_F(CompareOnGpu, NanAndInfinityAreWrongEvenWhereTheFirstTryHadThemToo) {
  const std::vector<float> values{1, std::nanf(""), std::numeric_limits<float>::infinity(), 4};
  const Damage damage = compared(upload<float>(values, stream()), values);
  EXPECT_EQ(damage.values, 2U);
  EXPECT_EQ(damage.first().index, 1U);
}

TEST_F(CompareOnGpu, AResultThatIsNotWrittenAgainDoesNotPassAgain) {
  const std::vector<float> values(1000, 3);
  const Buffer result = upload<float>(values, stream());
  EXPECT_EQ(compared(result, values).values, 0U);
  EXPECT_EQ(compared(result, values).bits, 32'000U);
}

TEST_F(CompareOnGpu, OnlyTheSignOfAZeroCanBeLetPass) {
  const std::vector<float> values{-0.0F, -1};
  EXPECT_EQ(compared(upload<float>(values, stream()), {0, 1}).values, 2U);
  EXPECT_TRUE(compared(upload<float>(values, stream()), {0, 1}, Zeros::alike).is_only({.index = 1, .bit = 31}));
}

using ExactProblemOnGpu = OnGpu;

TEST_F(ExactProblemOnGpu, TheIntegerUnitsGiveThePlainProduct) {
  const ExactInputs inputs{.side = 128, .depth = 256, .seed = 4, .reach = 127};
  ExactProblem problem(inputs.side, inputs.depth, stream());
  problem.draw(inputs.seed, inputs.reach);
  const Buffer answer = Buffer::on_device(inputs.side * inputs.side * sizeof(std::int32_t));
  problem.write_answer(answer.data(), f::i32);
  EXPECT_EQ(download<std::int32_t>(answer, stream()), plain_product(inputs));
  EXPECT_TRUE(problem.answer_is_right());
}

}  // namespace
}  // namespace gpuvet::gpu
