#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "launch/workers.hpp"

// The software that benchmarks declare that they need beside their workers.
namespace gpuvet::launch {

/// What this machine lacks of all that the workers' benchmarks need, as keys for `unmet_needs`. Runs nothing.
std::set<std::string> missing_needs(const Workers& workers);

/// A clause for each need that the benchmark has with these parameters, and that is missing.
std::vector<std::string> unmet_needs(const BenchmarkSpec& benchmark, const Json& parameters,
                                     const std::set<std::string>& missing);

}  // namespace gpuvet::launch
