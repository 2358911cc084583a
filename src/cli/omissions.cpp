#include "cli/omissions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "launch/needs.hpp"
#include "suite/fleet_plan.hpp"
#include "suite/plan.hpp"

namespace gpuvet::cli {

std::string MissingSoftware::for_entry(const suite::Entry& entry, const launch::Workers& known) const {
  const Catalogue& catalogue = known.offering(entry.benchmark)->catalogue;
  const auto worker = workers.find(catalogue.worker);
  if (worker != workers.end()) return printable(worker->second);
  const auto benchmark = std::ranges::find(catalogue.benchmarks, entry.benchmark, &BenchmarkSpec::name);
  const std::vector<std::string> unmet = launch::unmet_needs(*benchmark, entry.parameters, needs);
  return unmet.empty() ? "" : unmet.front();
}

MissingSoftware missing_here(const launch::Workers& workers) {
  MissingSoftware missing{.needs = launch::missing_needs(workers)};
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
