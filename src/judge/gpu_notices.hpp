#pragma once

#include <vector>

#include "judge/check.hpp"

namespace gpuvet::judge {

/// What there is to say of a GPU even though its figures may pass: other users, heat, a lowered power limit, a
/// lesser slot, loose floors.
/// What `so_far` already says of it is not repeated.
std::vector<Finding> gpu_notices(const CheckSetup& setup, const results::NodeResults& node, const machine::Gpu& gpu,
                                 const std::vector<Finding>& so_far);

}  // namespace gpuvet::judge
