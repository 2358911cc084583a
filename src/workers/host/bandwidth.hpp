#pragma once

#include <optional>
#include <string>

#include "workers/host/streams.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {

/// Measures a kernel, checks its output and reports `metric` in MB/s. Wrong output is reported as a mismatch instead,
/// and gives none; the arrays are then of no further use.
std::optional<sdk::Measurement> measure_bandwidth(sdk::Job& job, const std::string& metric,
                                                  const sdk::Sampling& sampling, Streams& streams, Kernel kernel);

}  // namespace gpuvet::host
