#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/compare/matching.hpp"
#include "judge/outliers/metric_kind.hpp"

namespace gpuvet::compare {

struct Column {
  const results::FleetMetric* metric = nullptr;
  std::optional<int> rank = {};
  std::optional<int> gpu = {};
};

/// The metrics whose names differ only in the run, the rank or the GPU.
struct Series {
  std::string name;
  judge::MetricKind kind;
  Both<std::vector<Column>> columns = {};
};

/// By key, and in a key by name.
std::vector<Series> series_of(const Both<const Side*>& sides, const std::vector<BenchmarkSpec>& catalogue);

/// What was measured: a card, a node or one rank of a node.
struct Part {
  std::size_t owner = 0;
  /// The rank, or for a card which of the key's jobs on it. -1 for the node as a whole.
  int number = -1;

  auto operator<=>(const Part&) const = default;
};

struct Reading {
  double value = 0;
  /// Half of its own 95% interval, as a share of the value.
  std::optional<double> margin = {};
  /// Of its side.
  std::size_t row = 0;
};

struct PartReadings {
  Part part;
  Both<std::vector<Reading>> readings = {};
};

/// For each part that has the series on either side, in the order of the parts.
std::vector<PartReadings> readings_of(const Series& series, const Both<const Side*>& sides, const Matching& matching);

/// How many rows they are from.
int runs_in(const std::vector<Reading>& readings);

std::string label_of(const Part& part, const Matching& matching);

}  // namespace gpuvet::compare
