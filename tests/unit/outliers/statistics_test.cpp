#include "judge/outliers/statistics.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/stats.hpp"

namespace gpuvet::judge::robust {
namespace {

std::vector<float> some_values() {
  const auto numbers = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(-1000, 1000)));
  return {numbers.begin(), numbers.end()};
}

double some_number(int low, int high, double unit) { return *rc::gen::inRange(low, high) * unit; }

RC_GTEST_PROP(Robust, TheMedianIsThatOfTheSortedValues, ()) {
  std::vector<float> values = some_values();
  const double expected = gpuvet::median(std::vector<double>(values.begin(), values.end()));
  RC_ASSERT(median(values) == expected);
}

RC_GTEST_PROP(Robust, AnOrderStatisticIsThatOfTheSortedValuesHoweverManyAreEqual, ()) {
  const int kinds = *rc::gen::element(1, 2, 5, 1'000'000);
  std::mt19937 random(*rc::gen::arbitrary<unsigned>());
  std::vector<float> values(1 + random() % 1000);
  for (float& value : values) value = static_cast<float>(std::uniform_int_distribution(1, kinds)(random));
  std::vector<float> sorted = values;
  std::ranges::sort(sorted);
  const std::size_t place = random() % values.size();
  const double share = static_cast<double>(place) / std::max(1.0, static_cast<double>(values.size() - 1));
  RC_ASSERT(order_statistic(values, share) == sorted[place]);
  std::ranges::sort(values);
  RC_ASSERT(values == sorted);
}

RC_GTEST_PROP(Robust, TheSpreadScalesWithTheValues, ()) {
  std::vector<float> values = some_values();
  std::vector<float> scaled(values.rbegin(), values.rend());
  for (float& value : scaled) value *= -4;
  RC_ASSERT(spread(scaled) == 4 * spread(values));
}

RC_GTEST_PROP(Robust, AMinorityCannotCarryTheMedianAway, ()) {
  std::vector<float> values = some_values();
  values.insert(values.end(), values.size() - 1, -1e30F);
  RC_ASSERT(median(values) >= -1000);
}

TEST(Tail, HasTheChancesOfTheTables) {
  EXPECT_NEAR(Tail().chance_beyond(1.96), 0.025, 0.0005);
  // Student's t with 5 degrees of freedom has its quartile at 0.7267, and 0.001 beyond 5.893.
  EXPECT_NEAR(Tail().limited_to(5).chance_beyond(5.893 / 0.7267 * 0.6745), 0.001, 0.0002);
}

RC_GTEST_PROP(Tail, AFitGoesThroughItsPointAndFallsBeyondIt, ()) {
  const double distance = some_number(50, 5000, 0.1);
  const double chance = std::pow(10, -some_number(20, 60, 0.1));
  const Tail tail = Tail::through(distance, chance);
  RC_ASSERT(std::abs(tail.chance_beyond(distance) / chance - 1) < 0.01);
  RC_ASSERT(tail.chance_beyond(2 * distance) < chance);
}

TEST(Tail, FittedToHeavyNoiseItForetellsReadingsFarBeyondItsAnchor) {
  // Three degrees of freedom: the quartile is at 0.7649, and 1e-6 lies beyond 103.3.
  constexpr double to_spreads = 0.6745 / 0.7649;
  std::mt19937 random(1);
  std::student_t_distribution<double> noise(3);
  std::vector<float> maxima(1000);
  for (float& maximum : maxima) {
    for (int i = 0; i < 100; ++i) maximum = std::max(maximum, static_cast<float>(noise(random) * to_spreads));
  }
  const double chance = tail_of_maxima(maxima, 100, 0.05).chance_beyond(103.3 * to_spreads);
  EXPECT_GT(chance, 1e-6);
  EXPECT_LT(chance, 1e-5);
}

TEST(ChanceOfWorst, IsSmallNoMoreOftenThanItSays) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform;
  for (const std::size_t readings : {1U, 2U, 20U, 200U}) {
    int small = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      std::vector<double> chances(readings);
      std::ranges::generate(chances, [&] { return uniform(random); });
      small += chance_of_worst(chances, readings) < 0.01 ? 1 : 0;
    }
    EXPECT_LT(small, 60) << readings;
  }
  EXPECT_LT(chance_of_worst(std::vector(100, 0.05), 200), 1e-50);
}

RC_GTEST_PROP(ChanceOfWorst, OneMoreSlowReadingNeverClearsAPart, ()) {
  std::vector<double> chances(*rc::gen::inRange<std::size_t>(0, 30));
  std::ranges::generate(chances, [] { return some_number(1, 500, 0.001); });
  const double before = chance_of_worst(chances, 30);
  chances.push_back(some_number(1, 500, 0.001));
  RC_ASSERT(chance_of_worst(chances, 30) <= before * (1 + 1e-9));
}

TEST(Samples, OneStallIsSetApartAndTheSlowEndFollowsTheDirection) {
  std::vector<double> samples(41, 10);
  std::fill_n(samples.begin(), 10, 12);
  samples.back() = 400;
  const auto times = summarise(samples, Better::lower);
  ASSERT_TRUE(times);
  EXPECT_DOUBLE_EQ(times->mean, 20);
  EXPECT_DOUBLE_EQ(times->mean_without_stalls, 10.5);
  EXPECT_DOUBLE_EQ(times->slow_quarter, 12);
  EXPECT_DOUBLE_EQ(summarise(samples, Better::higher)->slow_quarter, 10);
  EXPECT_FALSE(summarise({1, 2, 3}, Better::lower));
}

}  // namespace
}  // namespace gpuvet::judge::robust
