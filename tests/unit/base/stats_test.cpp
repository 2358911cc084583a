#include "base/stats.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpuvet {
namespace {

std::vector<double> one_to(std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(Stats, MatchValuesWorkedOutByHand) {
  const std::vector<double> values{9, 2, 4, 4, 5, 4, 5, 7};
  EXPECT_DOUBLE_EQ(mean(values), 5);
  EXPECT_DOUBLE_EQ(median(values), 4.5);
  EXPECT_DOUBLE_EQ(quantile(values, 0.9), 7.6);
  EXPECT_DOUBLE_EQ(standard_deviation(values), std::sqrt(32.0 / 7));
  EXPECT_NEAR(mean_interval(values).half_width(), 1.788, 0.001);
}

RC_GTEST_PROP(Stats, QuantilesRiseFromTheLeastToTheGreatest, ()) {
  const auto values = *rc::gen::nonEmpty<std::vector<double>>();
  RC_ASSERT(quantile(values, 0) == std::ranges::min(values));
  RC_ASSERT(quantile(values, 0.3) <= quantile(values, 0.6));
  RC_ASSERT(quantile(values, 1) == std::ranges::max(values));
}

TEST(Stats, TheMediansIntervalHasTheRanksOfTheBinomialTable) {
  EXPECT_EQ(median_interval(one_to(2)), (Interval{1, 2}));
  EXPECT_EQ(median_interval(one_to(8)), (Interval{1, 8}));
  EXPECT_EQ(median_interval(one_to(9)), (Interval{2, 8}));
  EXPECT_EQ(median_interval(one_to(20)), (Interval{6, 15}));
  EXPECT_EQ(median_interval(one_to(100)), (Interval{40, 61}));
}

TEST(Stats, ADriftIsNotAveragedAwayByTakingMoreSamples) {
  const auto drift = one_to(2000);
  const double if_independent = 1.96 * standard_deviation(drift) / std::sqrt(2000.0);
  EXPECT_GT(mean_interval(drift).half_width(), 10 * if_independent);
}

}  // namespace
}  // namespace gpuvet
