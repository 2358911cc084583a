#pragma once

#include <string>
#include <vector>

#include "suite/milabench/drive.hpp"
#include "suite/milabench/nodes.hpp"

namespace gpuvet::milabench {

/// Every --override and --capabilities as one mapping of settings, by the name of one of the suite's `benchmarks`, of
/// an entry that one inherits from in milabench, or `*`.
Node read_overrides(const Options& options, const Node& benchmarks, Problems& problems);

/// What those say of one entry: its ancestors' settings, its own, and then those of `*`.
Node settings_for(const Node& overrides, const std::string& key);

}  // namespace gpuvet::milabench
