#pragma once

#include "machine/inventory.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

// What `stages_of` would give, told without making it.

std::size_t job_count(const Entry& entry, const Mode& mode, const machine::Inventory& inventory);
/// The memory of each job in a fleet's plan, roughly.
std::size_t job_bytes(const Suite& suite, const Entry& entry, const Mode& mode);

}  // namespace gpuvet::suite
