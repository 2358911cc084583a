#pragma once

#include <vector>

#include "suite/node.hpp"
#include "suite/problems.hpp"
#include "suite/suite.hpp"

namespace gpuvet::suite {

/// A suite's file, with each "a.b.c=value" applied. Throws InputError if it is no YAML.
Node read_suite_file(const fs::path& path, const std::vector<std::string>& overrides, Problems& problems);

/// The suite that a config describes, once its overrides are in. Throws InputError with the errors already in
/// `problems` and those it finds.
Suite read_config(const Node& root, const std::vector<BenchmarkSpec>& catalogue, Problems& problems);

}  // namespace gpuvet::suite
