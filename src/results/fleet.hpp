#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "results/absence.hpp"
#include "results/job_result.hpp"

namespace gpuvet::results {

/// The value of a metric that a node lacks, or gives as null or NaN.
inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();
inline bool is_missing(double value) { return std::isnan(value); }

struct FleetNode {
  std::string name;
  /// "file:line".
  std::string place = {};
  /// The run folder that it came from, ours or SuperBench's; empty if its file is in none.
  fs::path run = {};
  /// Where that has the node's inventory, events and samples; empty if nowhere.
  fs::path folder = {};
};

struct FleetMetric {
  std::string name;
  /// One for each node. They may be infinite.
  std::vector<double> values = {};
  /// Whether each value that is there was written without a point or an exponent.
  bool is_integer = true;
};

/// Input that cannot be trusted. Whatever is made of the rest, the whole is incomplete and its node has not passed.
struct FleetProblem {
  /// `absent` is for a node of a fleet's run that did not take part to the end.
  enum class Kind { unreadable, empty, repeated_node, repeated_metric, bad_value, absent };
  Kind kind;
  /// "file:line", or a file.
  std::string place;
  /// Empty if it is not known.
  std::string node;
  /// A clause: "the line is cut off or is not JSON".
  std::string cause;

  /// One line, with the place and the node.
  std::string text() const;
};

/// Nodes by metrics, both in the order of their first appearance. A node that is given twice has both rows.
struct Fleet {
  std::vector<FleetNode> nodes;
  std::vector<FleetMetric> metrics;
  std::vector<FleetProblem> problems;
};

/// Whether a node of a fleet's run has a line in its summary.
bool has_results(const NodeResults& node);
/// A clause, for a problem.
std::string absence_text(const Absence& absence);

/// Each path is a results-summary.jsonl or .json, a run folder, or a folder of those. Throws InputError if one does not
/// exist, or if there is no readable node in any.
Fleet read_fleet(const std::vector<fs::path>& paths);

}  // namespace gpuvet::results
