#pragma once

#include <cstdint>
#include <optional>

namespace gpuvet::machine {

/// The CPUs in the affinity mask, or fewer under a cgroup's quota (v1 or v2, ancestors included). At least 1.
int usable_cpus();

/// What can be allocated now without swapping or reaching a cgroup's limit. None if it cannot be read.
std::optional<std::uint64_t> usable_memory_bytes();

}  // namespace gpuvet::machine
