#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <set>

#include "report/page/page.hpp"
#include "report/page/readings.hpp"
#include "report/page/timeline.hpp"

namespace gpuvet::page {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

double any_size() { return *rc::gen::inRange(1, 10000) * std::pow(10, *rc::gen::inRange(-30, 30)); }

RC_GTEST_PROP(Axis, TakesInItsValuesWithAFewMarksThatDiffer, ()) {
  const auto scale = *rc::gen::element(Scale::linear, Scale::decimal_log, Scale::binary_log);
  const double size = any_size();
  const double low = scale == Scale::linear ? size * *rc::gen::element(-1, 0, 1) : size;
  const double high = low + *rc::gen::element(0.0, size * 1e-15, size * 1e-3, any_size());
  const Axis axis = make_axis(scale, low, high, 5);
  RC_ASSERT(axis.share(low) > -1e-6);
  RC_ASSERT(axis.share(high) < 1 + 1e-6);
  std::set<std::string> labels;
  for (const Tick& tick : axis.ticks) labels.insert(tick.label);
  RC_ASSERT(labels.size() == axis.ticks.size());
  RC_ASSERT(labels.size() >= 2U);
  RC_ASSERT(labels.size() <= 10U);
}

RC_GTEST_PROP(Markup, AnyBytesBecomeValidText, (const std::string& bytes)) {
  const std::string text = escaped(bytes);
  RC_ASSERT(text.find_first_of(std::string("<>\"'\0\x1b", 6)) == std::string::npos);
  RC_ASSERT(Json::parse(Json(text).dump()) == text);
}

RC_GTEST_PROP(Plots, HavePlainFileNamesThatDiffer, (const std::string& name)) {
  const auto names = file_names({{name, {}}, {name, {}}, {name + " 2", {}}, {"../" + name, {}}});
  RC_ASSERT(std::set(names.begin(), names.end()).size() == 4U);
  for (const std::string& file : names) {
    RC_ASSERT(file.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == file.size() - 4);
    RC_ASSERT(!file.starts_with('-'));
  }
}

TEST(Chart, KeepsOneSpikeAmongManySamplesInLittleSpace) {
  Chart chart{.title = "power", .y_reach = {0, 100}, .series = {{"GPU 0"}}};
  for (int second = 0; second < 100000; ++second) chart.series[0].points.push_back({1.0 * second, 0});
  const std::string top = " 30.0L";
  EXPECT_THAT(svg_of(chart).text, Not(HasSubstr(top)));
  chart.series[0].points[54321].y = 100;
  EXPECT_THAT(svg_of(chart).text, HasSubstr(top));
  EXPECT_LT(svg_of(chart).text.size(), 10000U);
}

TEST(Chart, LeavesOutWhatIsNoNumber) {
  const Chart chart{.title = "t", .series = {{"a", {{1, 1}, {2, NAN}, {3, INFINITY}, {4, -1e308}, {5, 2}}}, {"b"}}};
  EXPECT_THAT(svg_of(chart).text, Not(testing::ContainsRegex("nan|inf")));
}

TEST(Timeline, IsBrokenWhereTheMonitorSawNothing) {
  Timeline timeline;
  for (const double time : {4, 0, 1, 2, 3, 60, 61}) timeline.points[Gauge::gpu_load][0].push_back({time, 50});
  const std::vector<Point> points = charts_of(timeline).at(0).series.at(0).points;
  ASSERT_EQ(points.size(), 8U);
  EXPECT_EQ(points[4].x, 4);
  EXPECT_TRUE(std::isnan(points[5].y));
}

std::vector<Chart> curves_of(const std::string& key, const std::vector<std::string>& metrics) {
  std::vector<Reading> readings;
  readings.reserve(metrics.size());
  for (const std::string& metric : metrics) readings.push_back({key, metric, "GPU 0", 1});
  return sweep_curves(readings);
}

TEST(Curves, AreNotMadeOfPartsOrFormats) {
  EXPECT_THAT(curves_of("a", {"fp16_flops", "fp32_flops", "fp64_flops"}), IsEmpty());
  EXPECT_THAT(curves_of("a", {"gpu_0_power", "gpu_1_power", "gpu_2_power"}), IsEmpty());
  EXPECT_THAT(curves_of("a", {"numa_0_0_bw", "numa_0_1_bw", "numa_0_2_bw"}), IsEmpty());
}

TEST(Curves, OfProductsGoByTheirWork) {
  const auto curves = curves_of(
      "cublaslt-gemm", {"fp16_0_1000_1000_1000_flops", "fp16_0_2000_2000_2000_flops", "fp16_4_1000_1000_1000_flops"});
  ASSERT_EQ(curves.size(), 1U);
  const auto at = [](double x) { return Field(&Point::x, testing::DoubleEq(x)); };
  EXPECT_THAT(curves[0].series.at(0).points, ElementsAre(at(2), at(8), at(16)));
}

TEST(Curves, FollowASuitesMatrixButNotThePartsOfOneTest) {
  std::vector<Reading> readings;
  for (const char* key : {"a:size=1", "a:size=20", "a:size=3", "b:part=1", "b:part=2", "b:part=3"}) {
    readings.push_back({key, "bw", "host", 1});
  }
  EXPECT_THAT(sweep_curves(readings), ElementsAre(Field(&Chart::title, "a:size=*/bw")));
}

}  // namespace
}  // namespace gpuvet::page
