#pragma once

#include <optional>
#include <vector>

#include "judge/verdict.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::judge {

/// An error if the survey did not finish, since GPUs may then be missing from the inventory.
std::optional<Finding> unfinished_survey(const machine::Inventory& inventory);

/// Whether the GPUs that should be there are: those lost, without a driver, withheld or short of `expect_gpus`.
std::vector<Finding> presence_findings(const machine::Inventory& inventory, std::optional<int> expect_gpus);

}  // namespace gpuvet::judge
