#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "judge/fleet/figures.hpp"
#include "judge/fleet/standings.hpp"
#include "judge/links/blame.hpp"

namespace gpuvet::judge {

struct FleetVerdict {
  Verdict verdict;
  /// Those that should get no work, in the order of the run's nodes.
  std::vector<std::string> bad_nodes;
  links::Scan scan;
  /// Every node of the run, with the worst of the findings about it alone. It has no findings itself.
  JudgedFleet nodes = {};
  std::vector<FleetFigure> figures = {};
  /// As JobNotes gives them.
  std::vector<std::string> notes = {};
};

/// Joins each node's own findings, its standing among its like, and the blame for slow pairs. `load` is called for one
/// node at a time, and may throw InputError.
FleetVerdict judge_fleet(const results::RunRecord& fleet, const fs::path& root,
                         const std::function<results::NodeRun(std::size_t)>& load,
                         const std::vector<BenchmarkSpec>& catalogue);

}  // namespace gpuvet::judge
