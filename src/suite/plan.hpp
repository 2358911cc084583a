#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/inventory.hpp"
#include "protocol/plan.hpp"
#include "suite/problems.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

/// One stage for each mode of each entry, and for each count of a range. Throws InputError if the suite names a GPU
/// that the inventory lacks, unless it has none at all: that is for the launcher to report.
Round plan_suite(const Suite& suite, const machine::Inventory& inventory);

/// For `exec`: each entry as one process of the given rank, whatever its modes and timeout. `world_rank` is the one
/// that torchrun, mpirun or srun gave this process. Throws as plan_suite.
Round plan_exec(const Suite& suite, const machine::Inventory& inventory, int rank, std::optional<int> world_rank = {});

/// What is left out, or will probably fail, on this machine as one of so many. To be shown after Suite::warnings.
std::vector<std::string> plan_warnings(const Suite& suite, const machine::Inventory& inventory, std::size_t nodes = 1);

// The parts of plan_suite that a fleet's plan has too.

/// By the entry's `skip`, `where` and `gpu_memory`, on one of so many nodes. A clause, or empty if it is not.
std::string why_left_out(const Entry& entry, const machine::Inventory& inventory, std::size_t nodes);
std::vector<Stage> stages_of(const Suite& suite, const Entry& entry, const Mode& mode,
                             const machine::Inventory& inventory, Problems& problems);
/// SuperBench moves a rank's folder aside when a later mode launches that rank again. This is where they end up.
void number_earlier_launches(Round& round);
std::string no_group_warning(const Entry& entry, const Mode& mode, std::size_t nodes);

}  // namespace gpuvet::suite
