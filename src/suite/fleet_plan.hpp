#pragma once

#include <functional>
#include <string>
#include <vector>

#include "machine/inventory.hpp"
#include "network/pattern.hpp"
#include "results/caveat.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

struct FleetView {
  std::vector<std::string> names;
  /// Null for a node that was not reached.
  std::vector<const machine::Inventory*> inventories;
  /// Whether the patterns keep the places of absent nodes, so that their pairs can be added later.
  bool waits_for_absent = true;
  /// If set, the others are left out as by an entry's `where`.
  std::function<bool(std::size_t node, const Entry&)> can_run = {};
  /// For an optional entry on a node that was reached: a clause, or empty.
  std::function<std::string(std::size_t node, const Entry&)> missing_software = {};
  /// Whether an entry that fits no node at all is among the caveats.
  bool tells_what_none_has = true;
  /// For the pattern `topo-aware`.
  std::function<network::Fabric(const network::Pattern&)> fabric = {};
};

struct PlannedStep {
  std::string key;
  /// No node is in two. They are left empty, and not left out, for want of nodes.
  network::Step groups;
};

struct FleetPlan {
  /// For each node. A round is either one stage with a team, or the stages between two steps.
  std::vector<std::vector<Round>> rounds;
  std::vector<PlannedStep> steps;
  /// SuperBench's mpi_pattern.txt.
  std::string patterns;
  std::vector<std::string> warnings;
  /// What it leaves out.
  std::vector<results::Caveat> caveats;
};

/// Throws InputError, also if the suite names a GPU that no node has.
FleetPlan plan_fleet(const Suite& suite, const FleetView& fleet);

results::Caveat left_out(const std::string& key, const std::vector<std::string>& nodes, std::string_view reason);

/// Makes these stages, one on each node of a group, work as one.
void join_stages(const std::vector<Stage*>& stages, std::size_t step, std::size_t group);

/// Tells the jobs which group of which step of a pattern they are, for their metrics' names.
void set_pattern_place(Stage& stage, std::size_t step, std::size_t group);

}  // namespace gpuvet::suite
