#pragma once

#include <vector>

#include "results/scoring.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

/// The entries that have a weight and no job in these plans, one for each node of the run.
std::vector<results::Skip> skips_of(const Suite& suite, const std::vector<std::vector<Round>>& plans);

}  // namespace gpuvet::suite
