#pragma once

#include <vector>

#include "suite/node.hpp"
#include "suite/problems.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

/// The enabled entries of the `superbench` mapping, in the order of its `benchmarks`, with their matrices expanded.
std::vector<Entry> read_entries(const Node& superbench, const std::vector<BenchmarkSpec>& catalogue,
                                Problems& problems);

}  // namespace gpuvet::suite
