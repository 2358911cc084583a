#pragma once

#include <vector>

#include "judge/outliers/node_finding.hpp"
#include "judge/outliers/norms.hpp"

namespace gpuvet::judge::fleet {

struct NodeFaults {
  NodeFindings findings;
  /// For each of Table::keys, whether the node has any of it.
  std::vector<bool> has_key;
};

/// What is wrong whatever the speeds: failed and missing benchmarks, wrong answers, and figures that are no
/// measurement. One for each of the group's nodes.
std::vector<NodeFaults> find_faults(const Table& table, const Nodes& group, const Comparison& comparison);

}  // namespace gpuvet::judge::fleet
