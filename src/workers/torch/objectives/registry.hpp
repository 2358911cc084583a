#pragma once

#include "workers/torch/core/objective.hpp"

namespace gpuvet::ml {

/// Of every file in this folder.
const std::vector<Objective>& all_objectives();

}  // namespace gpuvet::ml
