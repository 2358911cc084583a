#include "report/page/timeline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/stats.hpp"

namespace gpuvet::page {
namespace {

constexpr std::size_t most_problems = 20;
/// A pause of this many usual intervals is a time without readings, and no line is drawn through it.
constexpr double gap_in_intervals = 5;

struct Look {
  const char* title;
  const char* unit;
};

constexpr std::array<Look, 8> looks{{{"CPU load", "%"},
                                     {"CPU load", "% of one core"},
                                     {"RAM", "%"},
                                     {"GPU load", "%"},
                                     {"GPU memory", "%"},
                                     {"GPU temperature", "°C"},
                                     {"GPU power", "W"},
                                     {"GPU SM clock", "MHz"}}};

std::vector<Point> with_gaps(std::vector<Point> points) {
  std::ranges::stable_sort(points, {}, &Point::x);
  std::vector<double> intervals;
  for (std::size_t index = 1; index < points.size(); ++index)
    intervals.push_back(points[index].x - points[index - 1].x);
  if (intervals.empty()) return points;
  // A suite's monitor also samples when a job starts, so the usual interval is among the longer ones.
  const double longest = std::max(gap_in_intervals * quantile(intervals, 0.75), 2.0);
  std::vector<Point> broken;
  for (const Point& point : points) {
    if (!broken.empty() && point.x - broken.back().x > longest) {
      broken.push_back({point.x, std::numeric_limits<double>::quiet_NaN()});
    }
    broken.push_back(point);
  }
  return broken;
}

}  // namespace

void Timeline::add_problem(const fs::path& file, std::size_t line, std::string_view cause) {
  if (problems.size() > most_problems) return;
  const char* tail = problems.size() == most_problems ? "; later ones are not listed" : "";
  problems.push_back(fmt::format("{}:{}: {}{}", file.string(), line, cause, tail));
}

std::vector<Chart> charts_of(const Timeline& timeline) {
  std::vector<Chart> charts;
  std::vector<double> ends;
  for (const auto& [gauge, by_gpu] : timeline.points) {
    const Look& look = looks.at(static_cast<std::size_t>(gauge));
    Chart chart{.title = look.title, .unit = look.unit, .x_scale = Scale::clock, .phases = timeline.phases};
    if (gauge != Gauge::gpu_temperature) chart.y_reach = {0, chart.unit == "%" ? 100.0 : 0.0};
    for (const auto& [gpu, points] : by_gpu) {
      chart.series.push_back({gauge >= Gauge::gpu_load ? fmt::format("GPU {}", gpu) : "", with_gaps(points)});
      ends.insert(ends.end(), {chart.series.back().points.front().x, chart.series.back().points.back().x});
    }
    charts.push_back(std::move(chart));
  }
  for (const Phase& phase : timeline.phases) ends.insert(ends.end(), {phase.from, phase.to});
  for (Chart& chart : charts) {
    const auto [first, last] = std::ranges::minmax(ends);
    chart.x_reach = {first, last};
    chart.x_name = timeline.clock.empty() ? fmt::format("UTC, from {}", utc_text(first)) : timeline.clock;
  }
  return charts;
}

}  // namespace gpuvet::page
