#pragma once

#include <map>
#include <string>

#include "machine/inventory.hpp"
#include "protocol/plan.hpp"

namespace gpuvet::launch {

/// Adds what milabench tells a script, MILABENCH_CONFIG and MILABENCH_DIR_*, to the environment of a job that has its
/// SB_WORKSPACE. The keys of a MILABENCH_CONFIG that is there already win.
void add_milabench_variables(std::map<std::string, std::string>& environment, const PlannedJob& job,
                             const machine::Inventory& inventory);

}  // namespace gpuvet::launch
