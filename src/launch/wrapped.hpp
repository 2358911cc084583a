#pragma once

#include <map>
#include <string>

namespace gpuvet::launch {

/// What this machine lacks of the programs that benchmarks wrap, as a clause, by the benchmark's name. Runs nothing.
std::map<std::string, std::string> missing_programs();

}  // namespace gpuvet::launch
