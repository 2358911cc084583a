#include "judge/rules/numbers.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <random>

#include "base/stats.hpp"
#include "base/text.hpp"
#include "judge/rules/baseline.hpp"
#include "judge/rules/statistics.hpp"

namespace gpuvet::rules {
namespace {

/// Decimals of any size, many of which end in a 5.
double any_figure() { return *rc::gen::inRange(-99'999'999, 99'999'999) * std::pow(10.0, *rc::gen::inRange(-14, 12)); }

std::vector<double> any_series() {
  std::vector<double> values(*rc::gen::inRange<std::size_t>(2, 60));
  for (double& value : values) value = *rc::gen::inRange(-100'000, 1'000'000) / 1000.0;
  return values;
}

double statistic(std::string_view name, std::vector<double> values) { return compute(*statistic_named(name), values); }

TEST(Rounding, TakesSignificantDigitsBelow1AndDecimalsAbove) {
  EXPECT_EQ(rounded(0.01049, 2), 0.01);
  EXPECT_EQ(rounded(-0.000012345, 3), -0.0000123);
  EXPECT_EQ(rounded(1234.5678, 2), 1234.57);
  // The double nearest 2.675 is below it, and 1.125 is a true tie.
  EXPECT_EQ(rounded(2.675, 2), 2.67);
  EXPECT_EQ(rounded(1.125, 2), 1.12);
  EXPECT_EQ(rounded(0.26, 0), 0.3);
  EXPECT_EQ(rounded_unless_0(0.26, 0), 0.26);
  EXPECT_EQ(rounded(-1.7e308, max_digits), -1.7e308);
}

TEST(Rounding, AgreesWithPrintfAndIsSettledAtOnce) {
  EXPECT_TRUE(rc::check([] {
    const double value = any_figure();
    const int digits = *rc::gen::inRange(0, max_digits + 1);
    std::array<char, 100> text{};
    std::snprintf(text.data(), text.size(), std::abs(value) < 1 ? "%.*g" : "%.*f", digits, value);
    RC_ASSERT(rounded(value, digits) == *parse_number(text.data()));
    RC_ASSERT(rounded(rounded(value, digits), digits) == rounded(value, digits));
  }));
}

TEST(FloatText, IsPythons) {
  const std::vector<std::pair<double, std::string>> cases{
      {8, "8.0"},      {-0.0, "-0.0"},    {1.2e-5, "1.2e-05"},    {1e-4, "0.0001"},
      {1e16, "1e+16"}, {HUGE_VAL, "inf"}, {-std::nan(""), "nan"}, {1e15, "1000000000000000.0"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(float_text(value), text);
}

TEST(Baseline, ReadsBackExactly) {
  EXPECT_TRUE(rc::check([] {
    // Spaces around a name are dropped.
    const std::string name = "a" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("Na\"\\: \n/")));
    const double value = any_figure();
    const Baseline read = parse_baseline(baseline_text({{name + "NaN", {value}}}), "file");
    RC_ASSERT(read.at(name + "NaN").value == value);
  }));
}

TEST(Statistics, HaveTheirUsualValues) {
  const std::vector<double> values{4, 1, 3, 2};
  EXPECT_EQ(statistic("count", values), 4);
  EXPECT_EQ(statistic("mean", values), 2.5);
  EXPECT_DOUBLE_EQ(statistic("std", values), std::sqrt(5.0 / 3));
  EXPECT_DOUBLE_EQ(statistic("p90", values), 3.7);
  EXPECT_EQ(statistic("mean", {1e16, 1, -1e16, 3}), 1);
  EXPECT_EQ(statistic("std", {0.1, 0.1, 0.1}), 0);
  EXPECT_EQ(statistic("p99", {1, HUGE_VAL, HUGE_VAL}), HUGE_VAL);
  EXPECT_EQ(statistic("count", {}), 0);
  EXPECT_TRUE(std::isnan(statistic("min", {})) && std::isnan(statistic("std", {1})));
  for (const char* name : {"p0", "p100", "p", "p-1", "p9.5", "median", ""}) EXPECT_FALSE(statistic_named(name)) << name;
}

TEST(Statistics, DoNotDependOnTheOrderOfTheNodes) {
  EXPECT_TRUE(rc::check([](unsigned seed) {
    const std::vector<double> values = any_series();
    std::vector<double> shuffled = values;
    std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(seed));
    for (const char* name : {"min", "max", "mean", "std", "p1", "p50", "p99"}) {
      RC_ASSERT(statistic(name, values) == statistic(name, shuffled));
    }
  }));
}

TEST(Statistics, AgreeWithThePlainFormulas) {
  EXPECT_TRUE(rc::check([] {
    const std::vector<double> values = any_series();
    const int percent = *rc::gen::inRange(1, 100);
    const double found = statistic(fmt::format("p{}", percent), values);
    RC_ASSERT(std::abs(found - quantile(values, percent / 100.0)) < 1e-9);
    RC_ASSERT(statistic("min", values) <= found && found <= statistic("max", values));
    RC_ASSERT(std::abs(statistic("mean", values) - mean(values)) < 1e-9);
    RC_ASSERT(std::abs(statistic("std", values) - standard_deviation(values)) < 1e-9);
  }));
}

}  // namespace
}  // namespace gpuvet::rules
