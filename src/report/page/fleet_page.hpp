#pragma once

#include <vector>

#include "judge/outliers/outliers.hpp"
#include "report/page/page.hpp"

namespace gpuvet::page {

struct JudgedFleet {
  results::Fleet fleet;
  /// One for each node.
  std::vector<results::NodeDetails> details;
  judge::Outliers outliers;
};

/// Places in Fleet::nodes.
std::vector<std::size_t> worst_nodes_first(const JudgedFleet& judged);

/// The `FleetData` of assets/fleet.js. Findings beyond `finding_bytes` are only counted, but for each node's worst.
Json fleet_data(const JudgedFleet& judged, std::size_t finding_bytes);

/// With `all_time_lines`, its plots include those of nodes that the page has no room for.
Page fleet_page(const JudgedFleet& judged, bool all_time_lines);

}  // namespace gpuvet::page
