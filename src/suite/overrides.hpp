#pragma once

#include <string>

#include "suite/node.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {

/// Applies one "a.b.c=value" of `-C`: missing keys are created, mappings merge deeply, all else is replaced.
/// Throws InputError.
void apply_override(Node& root, const std::string& assignment, Problems& problems);

/// The same for a mapping that has the whole path to each of its values.
void merge_override(Node& root, Node changes);

}  // namespace gpuvet::suite
