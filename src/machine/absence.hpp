#pragma once

#include <vector>

#include "machine/evidence.hpp"
#include "machine/grant.hpp"

namespace gpuvet::machine {

/// Every GPU that some source knows and the grant leaves out, with the reason, by address. A GPU that the driver has
/// lost is reported whether or not it was meant for us, since losing it renumbers the rest.
std::vector<AbsentGpu> absent_gpus(const Evidence& evidence, const Grant& grant);

}  // namespace gpuvet::machine
