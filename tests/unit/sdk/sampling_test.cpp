#include "workers/sdk/sampling.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace gpuvet::sdk {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::Each;
using testing::Ge;
using testing::Le;

/// Runs the loop on a clock that only the steps advance.
struct Trial {
  /// `value` is given the number of the call, from 0.
  Trial(const Sampling& sampling, std::chrono::microseconds step_time, const std::function<double(int)>& value) {
    Clock::time_point time;
    std::int64_t last_steps = 0;
    int calls = 0;
    const Step step = [&](std::int64_t steps) {
      time += step_time * steps;
      warmup_steps += last_steps = steps;
      return value(calls++);
    };
    const auto keep = [&] {
      warmup_steps -= last_steps;
      measured_steps += last_steps;
    };
    result = run_loop(sampling, step, {.now = [&] { return time; }, .sampled = keep});
    seconds = Seconds(time.time_since_epoch()).count();
  }

  Measurement result;
  std::int64_t warmup_steps = 0;
  std::int64_t measured_steps = 0;
  double seconds = 0;
};

constexpr std::chrono::microseconds millisecond{1000};
constexpr std::size_t most_samples = 2001;

double steady(int /*call*/) { return 100; }
double restless(int call) { return 100 + (50 * std::sin(call)); }
double ever_rising(int call) { return std::pow(1.05, call); }

Interval interval_of(const Measurement& measurement) {
  if (!measurement.interval) throw std::logic_error("the measurement has no interval");
  return *measurement.interval;
}

RC_GTEST_PROP(Loop, ExplicitCountsAreObeyedExactlyWhateverTheTime, ()) {
  const Sampling sampling{.batch = *rc::gen::inRange<std::int64_t>(1, 600),
                          .warmup_steps = *rc::gen::inRange<std::int64_t>(0, 2000),
                          .steps = *rc::gen::inRange<std::int64_t>(1, 100'000),
                          .max_time = Seconds(0.001)};
  const Trial trial(sampling, millisecond, steady);
  RC_ASSERT(trial.warmup_steps == sampling.warmup_steps.value_or(-1));
  RC_ASSERT(trial.measured_steps == sampling.steps.value_or(-1));
  RC_ASSERT(trial.result.samples.size() <= most_samples);
  RC_ASSERT(trial.result.interval.has_value() == (trial.measured_steps > 1));
}

TEST(Loop, ADurationIsObeyedThoughTheFigureIsPreciseLongBefore) {
  EXPECT_EQ(Trial({.warmup_steps = 7, .duration = Seconds(0.5)}, millisecond, steady).measured_steps, 500);
}

TEST(Loop, OfStepsAndDurationTheFirstReachedEndsIt) {
  const auto measured = [](std::int64_t steps, double seconds) {
    const Trial trial({.warmup_steps = 0, .steps = steps, .duration = Seconds(seconds)}, millisecond, steady);
    EXPECT_LE(trial.result.samples.size(), most_samples);
    EXPECT_GE(trial.result.samples.size(), 100U);
    return trial.measured_steps;
  };
  EXPECT_EQ(measured(100, 0.5), 100);
  EXPECT_EQ(measured(123'457, 1e5), 123'457);
  EXPECT_EQ(measured(1000, 0.5), 500);
  EXPECT_EQ(measured(1'000'000'000'000, 0.5), 500);
}

TEST(Loop, ALongRunKeepsFewSamplesAndEndsOnTime) {
  for (const Sampling& sampling : {Sampling{.warmup_steps = 0, .duration = Seconds(3600)},
                                   Sampling{.warmup_steps = 0, .tolerance = 0, .max_time = Seconds(3600)}}) {
    const Trial trial(sampling, millisecond, restless);
    EXPECT_LE(trial.result.samples.size(), most_samples);
    EXPECT_THAT(trial.seconds, AllOf(Ge(3600), Le(3604)));
  }
}

TEST(Loop, WarmUpLastsUntilTheValueIsSteadyAndStaysOutOfTheFigure) {
  const Trial trial({}, millisecond, [](int call) { return std::min(20.0 + (2 * call), 100.0); });
  EXPECT_THAT(trial.warmup_steps, AllOf(Ge(40), Le(50)));
  EXPECT_THAT(trial.result.samples, Each(100));
}

TEST(Loop, AWarmUpThatNeverSettlesLeavesMostOfTheTimeToSampling) {
  const Trial trial({.statistic = Statistic::mean, .max_time = Seconds(1)}, millisecond, ever_rising);
  EXPECT_EQ(trial.warmup_steps, 300);
  EXPECT_THAT(trial.seconds, DoubleNear(1, 0.0015));
}

TEST(Loop, TheLeastSharesHoldEvenForASteadyValue) {
  const Trial trial({.max_time = Seconds(1), .min_warmup_share = 0.5, .min_sampling_share = 0.25}, millisecond, steady);
  EXPECT_EQ(trial.warmup_steps, 500);
  EXPECT_EQ(trial.measured_steps, 250);
}

TEST(Loop, SamplingStopsOnceTheIntervalIsWithinTheTolerance) {
  const auto with = [](double tolerance) {
    std::mt19937_64 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
    std::normal_distribution<double> noise(100, 2);
    const Trial trial({.warmup_steps = 0, .tolerance = tolerance}, millisecond, [&](int) { return noise(random); });
    EXPECT_LE(interval_of(trial.result).half_width(), tolerance * trial.result.value);
    return trial.measured_steps;
  };
  EXPECT_EQ(with(0.1), 10);
  EXPECT_THAT(with(0.003), AllOf(Ge(50), Le(500)));
}

TEST(Loop, AFixedWarmUpTakesNoTimeFromSampling) {
  EXPECT_EQ(
      Trial({.warmup_steps = 5000, .tolerance = 0, .max_time = Seconds(0.2)}, millisecond, restless).measured_steps,
      200);
}

TEST(Loop, StepsLongerThanAllTheTimeStillGiveAnInterval) {
  const Trial trial({.max_time = Seconds(0.001)}, millisecond * 500, restless);
  EXPECT_EQ(trial.warmup_steps, 1);
  EXPECT_EQ(trial.measured_steps, 3);
  EXPECT_TRUE(trial.result.interval);
}

TEST(Loop, AShortLastSampleCountsForOnlyItsSteps) {
  const Sampling sampling{.statistic = Statistic::mean, .batch = 3, .warmup_steps = 0, .steps = 10};
  EXPECT_DOUBLE_EQ(Trial(sampling, millisecond, [](int call) { return call < 3 ? 1 : 11; }).result.value, 2);
}

TEST(Loop, ACheckpointCanAbandonItDuringWarmUp) {
  int calls = 0;
  const LoopHooks hooks{.checkpoint = [] { throw std::runtime_error("stop"); }};
  EXPECT_THROW(run_loop({.warmup_steps = 100}, [&](std::int64_t) { return ++calls; }, hooks), std::runtime_error);
  EXPECT_EQ(calls, 1);
}

/// The share of runs whose interval holds the truth, when each time is 1 with noise of which `memory` carries over.
double coverage(const Sampling& sampling, double memory = 0) {
  constexpr int runs = 600;
  std::mt19937_64 random(42);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  std::normal_distribution<double> noise(0, 0.05);
  int covered = 0;
  for (int run = 0; run < runs; ++run) {
    double error = 0;
    const Trial trial(sampling, millisecond, [&](int) {
      error = (memory * error) + noise(random);
      return sampling.statistic == Statistic::rate ? 1 / (1 + error) : 1 + error;
    });
    const Interval interval = interval_of(trial.result);
    if (interval.low <= 1 && 1 <= interval.high) ++covered;
  }
  return static_cast<double>(covered) / runs;
}

TEST(Intervals, CoverTheTruthAbout95TimesIn100) {
  for (const std::int64_t steps : {3, 12, 150}) {
    for (const Statistic statistic : {Statistic::mean, Statistic::rate}) {
      EXPECT_NEAR(coverage({.statistic = statistic, .warmup_steps = 0, .steps = steps}), 0.95, 0.03) << steps;
    }
  }
  EXPECT_NEAR(coverage({.statistic = Statistic::median, .warmup_steps = 0, .steps = 100}), 0.955, 0.03);
}

TEST(Intervals, CoverTheTruthWhenNeighbouringSamplesAreAlike) {
  EXPECT_NEAR(coverage({.warmup_steps = 20, .steps = 600}, 0.7), 0.94, 0.035);
}

TEST(Intervals, LoseLittleCoverageByStoppingAtTheTolerance) {
  EXPECT_GE(coverage({.warmup_steps = 0, .tolerance = 0.015}), 0.9);
}

RC_GTEST_PROP(Intervals, AreFiniteNotNegativeAndHoldTheValueHoweverWildTheSamples, ()) {
  const auto count = *rc::gen::inRange<std::size_t>(2, 50);
  std::vector<double> samples(count);
  for (double& sample : samples) sample = std::pow(10, *rc::gen::inRange(-30, 30) / 10.0);
  for (const Statistic statistic : {Statistic::mean, Statistic::rate, Statistic::median, Statistic::highest}) {
    const Measurement result = summarize(samples, statistic);
    const Interval interval = interval_of(result);
    RC_ASSERT(interval.low >= 0);
    RC_ASSERT(interval.low <= result.value);
    RC_ASSERT(result.value <= interval.high);
    RC_ASSERT(std::isfinite(interval.high));
    RC_ASSERT(statistic == Statistic::mean || interval.high <= 2.001 * std::ranges::max(samples));
  }
}

TEST(Intervals, ARatesEndsAreThoseOfItsTimeInverted) {
  const Interval times = interval_of(summarize({1.0, 1.1, 1.25}, Statistic::mean));
  const Interval rates = interval_of(summarize({1.0, 1 / 1.1, 0.8}, Statistic::rate));
  EXPECT_NEAR(rates.low, 1 / times.high, 1e-12);
  EXPECT_NEAR(rates.high, 1 / times.low, 1e-12);
}

TEST(Summary, EachStatisticIsWhatItsNameSays) {
  EXPECT_DOUBLE_EQ(summarize({1, 2, 6}, Statistic::mean).value, 3);
  EXPECT_DOUBLE_EQ(summarize({1, 2, 6}, Statistic::rate).value, 1.8);
  EXPECT_DOUBLE_EQ(summarize({1, 2, 6}, Statistic::median).value, 2);
  EXPECT_DOUBLE_EQ(summarize({1, 2, 6}, Statistic::highest).value, 6);
}

TEST(Summary, AnotherUnitScalesTheIntervalToo) {
  const Measurement result = scaled(summarize({1, 2, 6}, Statistic::median), 10);
  EXPECT_EQ(result.value, 20);
  EXPECT_EQ(interval_of(result), (Interval{10, 60}));
}

}  // namespace
}  // namespace gpuvet::sdk
