#include <gmock/gmock.h>

#include "workers/blas/burn_series.hpp"
#include "workers/blas/burner.hpp"

namespace gpuvet::gpu {
namespace {

using testing::DoubleNear;
using testing::Optional;

TEST(Pulse, TheLoadRestsInTheSecondHalfOfEachPeriod) {
  EXPECT_EQ(rest_at(1000.5, Seconds(2)), Seconds(0));
  EXPECT_EQ(rest_at(1001.25, Seconds(2)), Seconds(0.75));
  EXPECT_EQ(rest_at(1001.25, Seconds(0)), Seconds(0));
}

TEST(BurnSeries, AGpuThatHeatsUpShowsInEveryFigure) {
  BurnSeries series(Seconds(8));
  for (int step = 1; step <= 32; ++step) {
    const bool is_hot = step > 24;
    const GpuReading reading{.power_w = step < 4 ? 100 : 700,
                             .temperature_c = 50 + step,
                             .clock_events = is_hot ? clock_event::hardware_thermal : clock_event::power_cap};
    series.add(Seconds(step * 0.25), is_hot ? 1e11 : 2e11, Seconds(0.25), reading);
  }
  const sdk::Measurement throughput = series.throughput().value_or(sdk::Measurement{});
  EXPECT_DOUBLE_EQ(throughput.value, 700);
  EXPECT_EQ(throughput.samples.size(), 16U);
  EXPECT_EQ(throughput.telemetry.readings.size(), 16U);
  EXPECT_THAT(series.end_ratio(), Optional(DoubleNear(50, 1e-9)));
  EXPECT_EQ(series.mean_power_w(), 700);
  EXPECT_EQ(series.max_temperature_c(), 82);
  EXPECT_EQ(series.throttled_percent(), 25);
}

TEST(BurnSeries, WhatWasNotSeenIsAbsentAndNotZero) {
  BurnSeries series(Seconds(10));
  series.add(Seconds(5), 0, Seconds(0), std::nullopt);
  EXPECT_FALSE(series.throughput());
  EXPECT_FALSE(series.end_ratio());
  EXPECT_FALSE(series.mean_power_w());
  EXPECT_FALSE(series.max_temperature_c());
  EXPECT_FALSE(series.throttled_percent());
}

TEST(BurnSeries, ADaysBurnKeepsABoundedNumberOfSamples) {
  BurnSeries series(Seconds(86400));
  for (int second = 1; second <= 86400; ++second) series.add(Seconds(second), 1e9, Seconds(1), std::nullopt);
  EXPECT_THAT(series.throughput().value_or(sdk::Measurement{}).samples.size(),
              testing::AllOf(testing::Gt(1900U), testing::Le(2001U)));
}

}  // namespace
}  // namespace gpuvet::gpu
