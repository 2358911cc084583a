#include "judge/compare/statistics.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace gpuvet::compare {
namespace {

std::vector<double> some_values(std::size_t fewest) {
  const auto value = rc::gen::map(rc::gen::inRange(-100000, 100000), [](int number) { return number / 8.0; });
  return *rc::gen::container<std::vector<double>>(fewest + *rc::gen::inRange<std::size_t>(0, 100), value);
}

std::vector<double> normal_values(std::size_t count, std::mt19937& random) {
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return std::normal_distribution(0.0, 1.0)(random); });
  return values;
}

TEST(StudentsT, AgreesWithTheTables) {
  for (const auto& [freedom, t] : {std::pair{1.0, 12.706}, {2.0, 4.303}, {7.0, 2.365}, {30.0, 2.042}, {1e9, 1.962}}) {
    EXPECT_NEAR(margin_of({.variance = 4, .freedom = freedom}), 2 * t, 0.002) << freedom;
  }
  EXPECT_NEAR(chance_of(4.587, {.variance = 1, .freedom = 10}), 0.001, 1e-6);
}

RC_GTEST_PROP(StudentsT, HasItsClosedFormsAtOneAndTwoDegreesOfFreedom, ()) {
  const double t = *rc::gen::inRange(1, 100000) / 1000.0;
  RC_ASSERT(std::abs(chance_of(t, {1, 1}) - (1 - (2 * std::atan(t) / std::numbers::pi))) < 1e-9);
  RC_ASSERT(std::abs(chance_of(-t, {1, 2}) - (1 - (t / std::sqrt(2 + (t * t))))) < 1e-9);
}

RC_GTEST_PROP(StudentsT, ALargerDifferenceIsLessLikely, ()) {
  const Noise noise{.variance = *rc::gen::inRange(1, 100) / 10.0, .freedom = *rc::gen::inRange(10, 5000) / 10.0};
  const double difference = *rc::gen::inRange(0, 500) / 100.0;
  RC_ASSERT(chance_of(difference, noise) <= 1);
  RC_ASSERT(chance_of(difference + 0.1, noise) < chance_of(difference, noise));
}

TEST(StudentsT, WithoutNoiseAnyDifferenceIsReal) {
  EXPECT_EQ(chance_of(0, {}), 1);
  EXPECT_EQ(chance_of(1e-9, {}), 0);
}

RC_GTEST_PROP(Sums, AreKnownAtLeastAsWellAsTheirWorstTerm, ()) {
  const auto some = [] { return Noise{*rc::gen::inRange(1, 1000) / 10.0, 1.0 * *rc::gen::inRange(1, 50)}; };
  const Noise left = some();
  const Noise right = some();
  RC_ASSERT((left + right).freedom >= std::min(left.freedom, right.freedom));
  RC_ASSERT((left + right).freedom <= left.freedom + right.freedom + 1e-9);
}

RC_GTEST_PROP(TrimmedMeans, TakeNoNoticeOfOrderOrOfOneWildValue, ()) {
  std::vector<double> values = some_values(8);
  const Estimate before = trimmed_mean(values);
  std::ranges::reverse(values);
  *std::ranges::max_element(values) = 1e200;
  const Estimate after = trimmed_mean(values);
  RC_ASSERT(after.value == before.value);
  RC_ASSERT(after.noise.value_or(Noise{-1}).variance == before.noise.value_or(Noise{-2}).variance);
}

TEST(TrimmedMeans, TheirIntervalsCoverTheTruthNineteenTimesInTwenty) {
  constexpr int trials = 2000;
  for (const std::size_t count : {2U, 4U, 8U, 40U}) {
    std::mt19937 random(count);
    int missed = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const Estimate estimate = trimmed_mean(normal_values(count, random));
      if (chance_of(estimate.value, estimate.noise.value_or(Noise{})) < false_share) ++missed;
    }
    EXPECT_NEAR(missed / double{trials}, false_share, 0.02) << count;
  }
}

TEST(RobustSpread, IsTheStandardDeviationOfNormalValues) {
  constexpr int trials = 400;
  for (const std::size_t count : {3U, 4U, 8U, 21U, 500U}) {
    std::mt19937 random(count);
    double sum = 0;
    for (int trial = 0; trial < trials; ++trial) {
      sum += std::sqrt(robust_spread(normal_values(count, random)).value_or(Noise{}).variance);
    }
    EXPECT_NEAR(sum / trials, 1, 0.1) << count;
  }
}

TEST(RobustSpread, IsHardlyRaisedByHalfOfTheValuesMoving) {
  EXPECT_LT(robust_spread({-1, 0, 0.5, 1, 99, 100, 100.5, 101}).value_or(Noise{100}).variance, 9);
  EXPECT_FALSE(robust_spread({1, 2}));
}

TEST(Tails, AreTakenToBeHeavyUntilEnoughValuesRuleThatOut) {
  const auto freedom_of = [](std::size_t count, double freedom) {
    std::mt19937 random(count);
    std::vector<double> distances(count);
    std::ranges::generate(distances, [&] { return std::abs(std::student_t_distribution(freedom)(random)); });
    return tail_freedom(distances, 5, 30);
  };
  EXPECT_EQ(freedom_of(0, 1000), 5);
  EXPECT_EQ(freedom_of(20, 1000), 5);
  EXPECT_EQ(freedom_of(5000, 4), 5);
  EXPECT_NEAR(freedom_of(5000, 10), 9, 3);
  EXPECT_GT(freedom_of(5000, 1000), 20);
}

TEST(Discoveries, NeedMoreEvidenceAmongMoreTests) {
  EXPECT_EQ(discovery_limit({0.01}, 1), 0.01);
  EXPECT_LT(discovery_limit({0.01}, 10), 0);
  EXPECT_EQ(discovery_limit({0.5, 0.014, 0.012, 0.011}, 10), 0.014);
}

RC_GTEST_PROP(Discoveries, IncludeAllThatBonferroniFindsAndNoneThatOneTestWouldNot, ()) {
  std::vector<double> chances = some_values(1);
  for (double& chance : chances) chance = std::pow(chance / 12500, 4);
  const double limit = discovery_limit(chances, chances.size());
  RC_ASSERT(limit <= false_share);
  for (const double chance : chances) {
    RC_ASSERT(chance <= limit || chance > false_share / static_cast<double>(chances.size()));
  }
}

}  // namespace
}  // namespace gpuvet::compare
