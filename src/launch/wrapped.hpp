#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.hpp"

// The software that benchmarks need beside their workers.
namespace gpuvet::launch {

/// What this machine lacks of it, as a clause, by the name of the need. Runs nothing.
std::map<std::string, std::string> missing_programs();

/// The names of a benchmark's needs, given all of its parameters.
std::vector<std::string> programs_needed(const std::string& benchmark, const Json& parameters);

}  // namespace gpuvet::launch
