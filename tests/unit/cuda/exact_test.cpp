#include <gmock/gmock.h>

#include <set>

#include "unit/gpu/on_gpu.hpp"
#include "workers/cuda/exact_tests.hpp"
#include "workers/cuda/kernels/memtest.hpp"

namespace gpuvet::gpu {
namespace {

ExactRound compared(const std::vector<SmReport>& reports, SmPlant plant = {}) {
  return compare_sms({.name = "sm_fp32", .unit = "FP32 units"}, reports, plant);
}

TEST(CompareSms, SmsThatAgreeHaveNoFault) {
  const ExactRound round = compared({{7, 0}, {7, 2}, {7, 5}});
  EXPECT_TRUE(round.faults.empty());
  EXPECT_EQ(round.digest, 7U);
  EXPECT_THAT(round.sms, testing::ElementsAre(0, 2, 5));
}

TEST(CompareSms, TheMinorityIsBlamedEvenIfItComesFirst) {
  const ExactRound round = compared({{3, 40}, {7, 1}, {7, 2}, {9, 3}, {7, 4}}, {.sm = 3});
  ASSERT_EQ(round.faults.size(), 2U);
  EXPECT_EQ(round.faults[0].detail.at("sm"), 40);
  EXPECT_FALSE(round.faults[0].is_planted);
  EXPECT_TRUE(round.faults[1].is_planted);
  EXPECT_THAT(round.faults[0].message, testing::HasSubstr("the FP32 units of SM 40"));
}

TEST(CompareSms, WithoutAMajorityTheGpuFailsAndNoSmIsNamed) {
  const ExactRound round = compared({{3, 0}, {3, 1}, {7, 2}, {7, 3}});
  ASSERT_EQ(round.faults.size(), 1U);
  EXPECT_FALSE(round.faults[0].detail.contains("sm"));
  EXPECT_FALSE(round.digest);
}

TEST(CompareSms, WorkThatNeverRanIsNoAgreement) { EXPECT_EQ(compared({{0, 0}, {0, 0}, {0, 0}}).faults.size(), 1U); }

TEST(ExactTests, EveryArchitectureHasAProductInEachOfItsFormats) {
  const auto formats_of = [](int code_version) {
    std::set<Operands> formats;
    for (const ExactTest& test : exact_tests()) {
      if (test.is_gemm && test.runs_in(code_version)) formats.insert(tile_kinds.at(test.kind.value_or(0)).operands);
    }
    return formats.size();
  };
  EXPECT_EQ(formats_of(75), 4U);
  EXPECT_EQ(formats_of(80), 6U);
  for (const int code_version : {89, 90, 100, 120}) EXPECT_EQ(formats_of(code_version), 8U) << code_version;
}

class SweepOnGpu : public OnGpu {
 protected:
  Damage swept(const Buffer& memory, std::uint64_t first_word, Sweep sweep) const {
    return result_of<Damage>(stream(), [&](Damage* damage) {
      launch_sweep(memory.data(), memory.bytes(), first_word, {MemoryPattern::Kind::address, 0}, sweep, damage,
                   stream());
    });
  }
  static constexpr Sweep write{.checks = false, .writes = true, .inverted = true, .descending = true};
  static constexpr Sweep read{.checks = true, .writes = false, .inverted = false, .descending = false};
};

TEST_F(SweepOnGpu, TheFirstAndTheLastBitAreReachedAndAddressesGoBeyond32Bits) {
  const Buffer memory = Buffer::on_device(5 * sweep_block_bytes);
  constexpr std::uint64_t first_word = 1ULL << 35U;
  swept(memory, first_word, write);
  EXPECT_EQ(swept(memory, first_word, read).values, 0U);
  flip_bit(memory, memory.bytes() - 1, 7);
  EXPECT_TRUE(swept(memory, first_word, read).is_only({first_word + (memory.bytes() / 8) - 1, 63}));
  flip_bit(memory, 0, 0);
  const Damage both = swept(memory, first_word, read);
  EXPECT_EQ(both.values, 2U);
  EXPECT_EQ(both.first().index, first_word);
}

TEST_F(SweepOnGpu, CountsGoBeyond32Bits) {
  const Buffer memory = Buffer::on_device(std::size_t{1} << 30U);
  swept(memory, 0, write);
  Sweep wrongly = read;
  wrongly.inverted = true;
  EXPECT_EQ(swept(memory, 0, wrongly).bits, 1ULL << 33U);
}

}  // namespace
}  // namespace gpuvet::gpu
