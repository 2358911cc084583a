#pragma once

#include <string>
#include <vector>

#include "workers/blas/shapes.hpp"
#include "workers/rocm/programs.hpp"

namespace gpuvet::rocm {

/// Runs rocblas-bench or hipblaslt-bench on one product, and gives its rate in GFLOPS. Throws sdk::JobError, also if
/// the program's table is not of that product, or its rate and time disagree.
double run_blas_bench(sdk::Job& job, const fs::path& program, const gpu::GemmShape& shape,
                      const std::vector<std::string>& options);

}  // namespace gpuvet::rocm
