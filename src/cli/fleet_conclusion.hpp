#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/verdict_output.hpp"
#include "judge/fleet/fleet_verdict.hpp"
#include "protocol/catalogue.hpp"
#include "results/run_record.hpp"

namespace gpuvet::cli {

struct FleetConclusion {
  Judged judged;
  judge::FleetVerdict fleet;
};

/// Judges a fleet's run from its raw files, and writes the derived ones but report.html. run.json is neither read nor
/// written. `must_stop` is asked before each node, and none is given if it says yes. Throws std::system_error.
std::optional<FleetConclusion> conclude_fleet(const fs::path& root, const results::RunRecord& fleet,
                                              const std::vector<BenchmarkSpec>& catalogue,
                                              const std::function<bool()>& must_stop);

/// Writes report.html, and only warns if that fails.
void write_fleet_page(const Console& console, const fs::path& root, const results::RunRecord& record,
                      judge::FleetVerdict fleet);

}  // namespace gpuvet::cli
