#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "launch/workers.hpp"
#include "machine/inventory.hpp"
#include "results/caveat.hpp"
#include "suite/suite.hpp"

namespace gpuvet::cli {

/// What a node lacks.
struct MissingSoftware {
  /// Clauses, by the worker's name.
  std::map<std::string, std::string> workers;
  /// As launch::missing_needs gives them.
  std::set<std::string> needs;

  /// Empty if the entry lacks nothing.
  std::string for_entry(const suite::Entry& entry, const launch::Workers& known) const;
};

MissingSoftware missing_here(const launch::Workers& workers);

/// For a run on this machine alone: skips the optional entries whose software is missing, and tells of all that are
/// left out.
std::vector<results::Caveat> settle_omissions(suite::Suite& suite, const machine::Inventory& inventory,
                                              const launch::Workers& workers);

}  // namespace gpuvet::cli
