#pragma once

#include "workers/torch/core/objective.hpp"

namespace gpuvet::ml {

/// Answers a request of torch_probe's for an objective. What is to be written to its output goes into `found`.
Json probe_objective(const Objective& objective, const Json& request, at::Device device,
                     std::map<std::string, Tensor>& found);

}  // namespace gpuvet::ml
