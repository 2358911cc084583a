#pragma once

#include <string>

#include "base/json.hpp"

// These work on the document's "gpuvet" section.
namespace gpuvet::info {

/// Adds the NVIDIA GPUs on the bus that NVML did not give, and works out what joins each GPU to the other GPUs, to the
/// network adapters and to a NUMA node.
void add_topology(Json& section);

/// A table like that of `nvidia-smi topo -m`. Empty if there is no GPU.
std::string topology_text(const Json& section);

}  // namespace gpuvet::info
