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
