#pragma once

#include "judge/score/process.hpp"
#include "results/load.hpp"

namespace gpuvet::score {

/// Adds a process for each job of one of our runs, which is in the folder `root`.
void add_own_run(Gathered& gathered, const results::Run& run, const fs::path& root);

/// The same for each node of a fleet's run. They pool as the runs of several machines do.
void add_fleet_run(Gathered& gathered, const results::RunRecord& fleet, const fs::path& root);

/// The weighted jobs that ended well, and yet give the Score nothing.
std::vector<const PlannedJob*> jobs_without_rate(const results::NodeResults& node);

}  // namespace gpuvet::score
