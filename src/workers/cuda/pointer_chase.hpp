#pragma once

#include "workers/cuda/copy_engine.hpp"

namespace gpuvet::gpu {

/// Nanoseconds for one load by the route's worker from the route's source, over dependent loads that step through
/// 2 MiB a cache line at a time. A step of `sampling` is one pass over all SMs.
sdk::Measurement measure_load_latency(sdk::Job& job, const std::string& label, const sdk::Sampling& sampling,
                                      const Route& route);

}  // namespace gpuvet::gpu
