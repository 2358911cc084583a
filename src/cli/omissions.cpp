#include "cli/omissions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "launch/wrapped.hpp"
#include "suite/fleet_plan.hpp"
#include "suite/plan.hpp"

namespace gpuvet::cli {

std::string MissingSoftware::for_entry(const suite::Entry& entry, const launch::Workers& known) const {
  const auto worker = workers.find(known.offering(entry.benchmark)->catalogue.worker);
  if (worker != workers.end()) return printable(worker->second);
  for (const std::string& need : launch::programs_needed(entry.benchmark, entry.parameters)) {
    if (programs.contains(need)) return printable(programs.at(need));
  }
  return {};
}

MissingSoftware missing_here(const launch::Workers& workers) {
  MissingSoftware missing{.programs = launch::missing_programs()};
  for (const launch::Worker& worker : workers.all) {
    const std::string obstacle = launch::availability(worker).obstacle;
    if (!obstacle.empty()) missing.workers[worker.catalogue.worker] = obstacle;
  }
  return missing;
}

std::vector<results::Caveat> settle_omissions(suite::Suite& suite, const machine::Inventory& inventory,
                                              const launch::Workers& workers) {
  const MissingSoftware missing =
      std::ranges::any_of(suite.entries, &suite::Entry::is_optional) ? missing_here(workers) : MissingSoftware{};
  std::vector<results::Caveat> caveats;
  for (suite::Entry& entry : suite.entries) {
    if (entry.is_optional && suite::why_left_out(entry, inventory, 1).empty())
      entry.skip = missing.for_entry(entry, workers);
    const std::string reason = suite::why_left_out(entry, inventory, 1);
    // A weighted one is told with the Score's skips, and the models of a group share a key.
    if (reason.empty() || entry.weight || std::ranges::count(caveats, entry.key, &results::Caveat::check) > 0) continue;
    caveats.push_back(suite::left_out(entry.key, {inventory.node}, reason));
  }
  return caveats;
}

}  // namespace gpuvet::cli
