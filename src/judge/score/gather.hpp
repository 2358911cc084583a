#pragma once

#include <vector>

#include "judge/score/process.hpp"

namespace gpuvet::score {

/// Each path is a run folder, milabench's or ours, a folder of those, a `.data` file or a report's table.
/// Throws InputError for a path that does not exist or a table that cannot be read.
Gathered gather(const std::vector<fs::path>& paths, Formula formula);

}  // namespace gpuvet::score
