#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "judge/outliers/outliers.hpp"

namespace gpuvet::judge::fleet {

/// A finding, with what is needed to rank it and to mark it in the node's standing.
struct NodeFinding {
  Finding finding;
  /// Among findings of one status, the highest comes first. A slow part has the share of its speed that it has lost.
  double severity = 0;
  /// By place in Table::keys. The status there is not used, nor a deviation that is missing.
  std::vector<std::pair<std::size_t, KeyStanding>> keys = {};
};

using NodeFindings = std::vector<NodeFinding>;

}  // namespace gpuvet::judge::fleet
