#include "judge/compare/compare.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <random>

namespace gpuvet::compare {
namespace {

const Policy gate{.limit = 0.03};

struct Shape {
  int nodes = 1;
  int metrics = 10;
  /// Of one reading, whose tails are heavy.
  double noise = 0.003;
};

/// Eight GPUs to a node, each of which sits a little off for good, and each run of a node a little off by chance.
Side fleet_of(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  Side side{.name = "fleet"};
  std::vector<double> luck;
  for (int node = 0; node < shape.nodes; ++node) {
    side.fleet.nodes.push_back({.name = fmt::format("n{}", node)});
    side.visits.emplace_back();
    luck.push_back(std::normal_distribution(0.0, 0.003)(random));
  }
  for (int column = 0; column < 8 * shape.metrics; ++column) {
    results::FleetMetric metric{.name = fmt::format("gemm-flops/m{}_flops:{}", column / 8, column % 8)};
    for (const double own : luck) {
      const double offset = 0.015 * std::sin(static_cast<double>(metric.values.size() * 8) + (column % 8));
      metric.values.push_back(100 * (1 + offset + own + (shape.noise * std::student_t_distribution(4.0)(random))));
    }
    side.fleet.metrics.push_back(std::move(metric));
  }
  return side;
}

void scale(Side& side, double factor, std::string_view name_part, std::optional<std::size_t> row = {}) {
  for (results::FleetMetric& metric : side.fleet.metrics) {
    if (metric.name.find(name_part) == std::string::npos) continue;
    for (std::size_t index = 0; index < metric.values.size(); ++index) {
      if (row.value_or(index) == index) metric.values[index] *= factor;
    }
  }
}

Shape some_shape() { return {.nodes = *rc::gen::inRange(1, 8), .metrics = *rc::gen::inRange(1, 7)}; }

/// Of so many pairs of runs, the new one changed by `change`.
template <class Change>
int failures_in(unsigned trials, const Shape& shape, const Change& change) {
  int failures = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    Side after = fleet_of(shape, (2 * seed) + 1);
    change(after);
    if (compare(fleet_of(shape, 2 * seed), after, gate).outcome() != ExitCode::ok) ++failures;
  }
  return failures;
}

TEST(Gate, SeldomFailsWhatHasNotChanged) {
  for (const Shape& shape : {Shape{1, 30}, {1, 30, 0.02}, {3, 10, 0.01}, {5, 5, 0.02}, {20, 5, 0.02}}) {
    EXPECT_LE(failures_in(100, shape, [](Side&) {}), 8) << shape.nodes << " nodes, noise " << shape.noise;
  }
}

TEST(Gate, FindsOneMetricAmongManyThatLostFivePercent) {
  for (const Shape& shape : {Shape{1, 100}, {20, 10, 0.01}}) {
    EXPECT_EQ(failures_in(20, shape, [](Side& side) { scale(side, 0.95, "/m3_"); }), 20) << shape.nodes;
  }
}

TEST(Gate, FindsOneGpuThatLostSixPercent) {
  for (const Shape& shape : {Shape{1, 10}, {40, 10}}) {
    EXPECT_EQ(failures_in(20, shape, [](Side& side) { scale(side, 0.94, ":5", 0); }), 20) << shape.nodes;
  }
}

TEST(Gate, FindsHalfOfANodesGpusGoneSlow) {
  const auto slow_half = [](Side& side) {
    for (const char* rank : {":0", ":1", ":2", ":3"}) scale(side, 0.9, rank);
  };
  EXPECT_EQ(failures_in(20, {1, 10}, slow_half), 20);
}

struct Readings {
  int nodes = 1;
  std::vector<std::string> names;
  double noise = 0.005;
  /// Of Student's t. 1000 is the normal distribution.
  double freedom = 1000;
  /// So many names in a row are one reading.
  std::size_t copies = 1;
};

Side side_of(const Readings& readings, unsigned seed) {
  std::mt19937 random(seed);
  Side side{.name = "fleet"};
  for (int node = 0; node < readings.nodes; ++node) {
    side.fleet.nodes.push_back({.name = fmt::format("n{}", node)});
    side.visits.emplace_back();
  }
  std::vector<double> values(side.visits.size());
  for (const std::string& name : readings.names) {
    if (side.fleet.metrics.size() % readings.copies == 0) {
      for (double& value : values)
        value = 100 * std::exp(readings.noise * std::student_t_distribution(readings.freedom)(random));
    }
    side.fleet.metrics.push_back({.name = name});
    side.fleet.metrics.back().values = values;
  }
  return side;
}

/// Of so many pairs of runs, how many exit 1 once what has `name_part` is scaled.
int alarms_in(unsigned trials, const Readings& readings, double factor = 1, std::string_view name_part = {},
              std::optional<std::size_t> row = {}) {
  int alarms = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    Side after = side_of(readings, (2 * seed) + 1);
    scale(after, factor, name_part, row);
    if (compare(side_of(readings, 2 * seed), after, gate).outcome() == ExitCode::failed) ++alarms;
  }
  return alarms;
}

/// Two copies on each of eight GPUs, and `others` metrics of another benchmark, which add to the number of tests.
std::vector<std::string> copies_and(int others) {
  std::vector<std::string> names;
  for (int rank = 0; rank < 8; ++rank) {
    for (const char* way : {"h2d", "d2h"}) names.push_back(fmt::format("mem-bw/{}_bw:{}", way, rank));
    for (int other = 0; other < others; ++other) names.push_back(fmt::format("gemm-flops/m{}_flops:{}", other, rank));
  }
  return names;
}

/// One value for each node. The last third of the sizes are "large".
std::vector<std::string> sweep(int sizes) {
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(sizes));
  for (int size = 0; size < sizes; ++size)
    names.push_back(fmt::format("sweep/{}_{}_bw", 3 * size >= 2 * sizes ? "large" : "small", size));
  return names;
}

TEST(Gate, FindsOneGpuThatLostTenPercentInTwoMetricsOfMany) {
  for (const int nodes : {3, 10, 40}) {
    EXPECT_EQ(alarms_in(5, {nodes, copies_and(60)}, 0.9, "_bw:3", 0), 5) << nodes;
  }
}

TEST(Gate, FindsOneStrayReadingWhereTheFleetShowsThatNoneStray) {
  EXPECT_EQ(alarms_in(3, {150, copies_and(10)}, 0.88, "h2d_bw:3", 0), 3);
}

TEST(Gate, SeldomFailsHeavyTailsEvenInTwoMetricsThatAreOneReading) {
  for (const int nodes : {3, 40}) {
    for (const std::size_t copies : {1U, 2U}) {
      EXPECT_LE(alarms_in(100, {nodes, copies_and(0), 0.01, 4, copies}), 8) << nodes << " nodes, copies " << copies;
    }
  }
}

TEST(Gate, SeldomFailsTheNoiseOfASweepOnFewNodes) {
  for (const int nodes : {1, 2, 3, 4}) {
    for (const double freedom : {4, 1000}) {
      EXPECT_LE(alarms_in(100, {nodes, sweep(36), 0.015, freedom}), 10) << nodes << " nodes, freedom " << freedom;
    }
  }
}

TEST(Gate, FindsALossThatAllOrSomeOrOneOfASweepHas) {
  for (const int nodes : {1, 2, 4}) {
    EXPECT_EQ(alarms_in(20, {nodes, sweep(36), 0.015}, 0.95), 20) << nodes;
    EXPECT_EQ(alarms_in(20, {nodes, sweep(36), 0.015}, 0.9, "large"), 20) << nodes;
    EXPECT_EQ(alarms_in(20, {nodes, sweep(36), 0.015}, 0.92, "", 0), 20) << nodes;
    EXPECT_EQ(alarms_in(20, {nodes, sweep(36), 0.003}, 0.92, "small_5_", 0), 20) << nodes;
  }
}

TEST(Gate, ALossThatGrowsAlongASweepIsNotTakenForItsNoise) {
  const Side before = side_of({1, sweep(8)}, 0);
  Side after = before;
  double factor = 1;
  for (results::FleetMetric& metric : after.fleet.metrics) {
    factor *= 0.98;
    metric.values.front() *= factor;
  }
  EXPECT_EQ(compare(before, after, gate).outcome(), ExitCode::failed);
}

TEST(Gate, KeysWithFewMetricsShowEachOthersNoiseAndNotEachOthersLoss) {
  Readings models{.noise = 0.01};
  for (int index = 0; index < 20; ++index) models.names.push_back(fmt::format("nets:n{}/m{}_bw", index / 4, index % 4));
  EXPECT_LE(alarms_in(100, models), 10);
  EXPECT_EQ(alarms_in(20, models, 0.93, ":n2/"), 20);
}

RC_GTEST_PROP(Comparisons, ResultsPassAgainstThemselves, (unsigned seed)) {
  const Side side = fleet_of(some_shape(), seed);
  const Comparison same = compare(side, side, {.limit = 0});
  RC_ASSERT(same.outcome() == ExitCode::ok);
  RC_ASSERT(!same.metrics.empty() && same.parts.empty());
  for (const Change& change : same.metrics) RC_ASSERT(change.change == 0 && change.status == Status::noise);
}

RC_GTEST_PROP(Comparisons, AGainPassesAndTheSameLossFails, (unsigned seed)) {
  const Side slow = fleet_of(some_shape(), seed);
  Side fast = slow;
  const double factor = *rc::gen::inRange(105, 500) / 100.0;
  scale(fast, factor, "");
  const Comparison gain = compare(slow, fast, gate);
  RC_ASSERT(gain.outcome() == ExitCode::ok);
  RC_ASSERT(std::abs(gain.metrics.front().change - (factor - 1)) < 1e-9);
  RC_ASSERT(compare(fast, slow, gate).outcome() == ExitCode::failed);
}

RC_GTEST_PROP(Comparisons, AnyOneValueThatVanishesFails, (unsigned seed)) {
  const Side before = fleet_of(some_shape(), seed);
  Side after = before;
  auto& values = after.fleet.metrics[*rc::gen::inRange<std::size_t>(0, after.fleet.metrics.size())].values;
  values[*rc::gen::inRange<std::size_t>(0, values.size())] = results::missing;
  RC_ASSERT(compare(before, after, gate).outcome() == ExitCode::failed);
}

RC_GTEST_PROP(Comparisons, TheOrderOfNodesAndMetricsPlaysNoPart, (unsigned seed)) {
  const Shape shape = some_shape();
  const Side before = fleet_of(shape, seed);
  Side after = fleet_of(shape, seed + 1);
  scale(after, 0.8, ":2", 0);
  const Json expected = to_json({compare(before, after, gate)}, gate.limit);
  std::ranges::reverse(after.fleet.nodes);
  std::ranges::reverse(after.fleet.metrics);
  for (results::FleetMetric& metric : after.fleet.metrics) std::ranges::reverse(metric.values);
  RC_ASSERT(to_json({compare(before, after, gate)}, gate.limit).dump() == expected.dump());
}

}  // namespace
}  // namespace gpuvet::compare
