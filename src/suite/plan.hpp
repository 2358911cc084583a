#pragma once

#include <string>
#include <vector>

#include "machine/inventory.hpp"
#include "protocol/plan.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

/// One stage for each mode of each entry. Throws InputError if the suite names a GPU that the inventory lacks,
/// unless it has none at all: that is for the launcher to report.
Round plan_suite(const Suite& suite, const machine::Inventory& inventory);

/// For `exec`: each entry as one process of the given rank, whatever its modes and timeout. Throws as plan_suite.
Round plan_exec(const Suite& suite, const machine::Inventory& inventory, int rank);

/// What plan_suite lets through and will probably fail on this machine. To be shown after Suite::warnings.
std::vector<std::string> plan_warnings(const Suite& suite, const machine::Inventory& inventory);

}  // namespace gpuvet::suite
