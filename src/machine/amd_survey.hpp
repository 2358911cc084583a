#pragma once

#include <functional>
#include <vector>

#include "machine/inventory.hpp"

namespace gpuvet::machine {

/// Fills in the driver and the GPUs of an AMD machine. `report` is as for survey().
void survey_amd_gpus(Inventory& inventory, const std::function<void(const Inventory&)>& report);

/// The Instincts of a machine that is judged by its NVIDIA GPUs, which must not pass in silence.
std::vector<AbsentGpu> unjudged_instincts();

}  // namespace gpuvet::machine
