#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/page/axis.hpp"
#include "report/page/markup.hpp"

namespace gpuvet::page {

struct Point {
  double x;
  /// NaN breaks the line.
  double y;
};

struct Series {
  std::string name;
  /// By x.
  std::vector<Point> points = {};
};

/// A stretch of a time line in which one benchmark ran.
struct Phase {
  std::string name;
  double from;
  double to;
};

/// Lines over one axis: a time line or a curve.
struct Chart {
  std::string title;
  std::string unit = {};
  std::string x_name = {};
  Scale x_scale = Scale::linear;
  Scale y_scale = Scale::linear;
  /// What the axes take in besides the points.
  std::vector<double> x_reach = {};
  std::vector<double> y_reach = {};
  std::vector<Series> series = {};
  std::vector<Phase> phases = {};
};

/// A whole SVG document, which also serves inside HTML. Of many points in one pixel, the highest and lowest are kept.
Html svg_of(const Chart& chart);

/// The samples of one figure, for each part.
struct Distribution {
  std::string title;
  std::string unit;
  std::vector<std::pair<std::string, std::vector<double>>> parts = {};
};

/// A box plot. Each part needs a sample that can be drawn.
Html svg_of(const Distribution& distribution);

}  // namespace gpuvet::page
