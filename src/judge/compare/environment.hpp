#pragma once

#include "judge/compare/matching.hpp"

namespace gpuvet::compare {

/// Fills in `environment`, with one entry for all the parts that changed in the same way, or says why it cannot.
void compare_environments(const Both<const Side*>& sides, const Matching& matching, Comparison& comparison);

}  // namespace gpuvet::compare
