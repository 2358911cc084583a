#pragma once

#include <vector>

#include "report/prometheus.hpp"

// The last verdict of each command, kept under state_folder().
namespace gpuvet::cli {

/// Keeps the earlier failures of GPUs that were not granted to this run. Throws std::system_error.
void save_verdict(const report::DatedVerdict& dated);

/// Without any that is unreadable or of a later format.
std::vector<report::DatedVerdict> saved_verdicts();

}  // namespace gpuvet::cli
