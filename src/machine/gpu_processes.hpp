#pragma once

#include <optional>
#include <vector>

#include "machine/nvml.hpp"
#include "protocol/telemetry.hpp"

namespace gpuvet::machine {

/// The compute processes of a GPU or a MIG slice. None if they cannot be listed.
std::optional<std::vector<GpuProcess>> compute_processes(const Nvml& nvml, nvmlDevice_t device);

}  // namespace gpuvet::machine
