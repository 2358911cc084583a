#pragma once

#include <memory>
#include <string_view>

#include "results/fleet.hpp"

namespace gpuvet::results {

/// Makes a Fleet from one JSON object for each node.
class FleetBuilder {
 public:
  FleetBuilder();
  FleetBuilder(const FleetBuilder&) = delete;
  FleetBuilder& operator=(const FleetBuilder&) = delete;
  ~FleetBuilder();

  /// `node.name` stands if the object has no `node` of its own. Gives the new row, or null if there is none.
  FleetNode* add(std::string_view json, FleetNode node);
  void add(FleetProblem problem);
  Fleet finish();

 private:
  class Table;
  std::unique_ptr<Table> table_;
};

}  // namespace gpuvet::results
