#pragma once

#include <functional>

#include "machine/inventory.hpp"

namespace gpuvet::machine {

/// Finds out what the machine has. `report` gets all that is known before each step that could hang, and last the
/// whole inventory. Until NVML has been asked about every GPU, none is called absent. Without
/// `starts_cuda`, it is as if CUDA could not start.
void survey(const std::function<void(const Inventory&)>& report, bool starts_cuda);

}  // namespace gpuvet::machine
