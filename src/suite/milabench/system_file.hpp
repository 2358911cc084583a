#pragma once

#include "suite/milabench/nodes.hpp"

namespace gpuvet::milabench {

/// The mapping `system` of a system.yaml, with its references resolved. It warns of the keys that nothing reads, but
/// for those within `nodes`, `docker` and the sizer's options. Throws InputError.
Node read_system_file(const fs::path& path, Problems& problems);

/// By its `arch`.
bool is_cpu_system(const Node& system);

}  // namespace gpuvet::milabench
