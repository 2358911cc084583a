#pragma once

#include <string>

#include "protocol/catalogue.hpp"

namespace gpuvet::report {

/// A benchmark's parameters with their help and defaults, and its metrics, under SuperBench's "=== name ===".
std::string benchmark_text(const BenchmarkSpec& benchmark);

}  // namespace gpuvet::report
