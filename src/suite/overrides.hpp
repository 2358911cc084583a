#pragma once

#include <string>

#include "suite/node.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {

/// Applies one "a.b.c=value" of `-C`: missing keys are created, mappings merge deeply, all else is replaced.
/// Throws InputError.
void apply_override(Node& root, const std::string& assignment, Problems& problems);

}  // namespace gpuvet::suite
