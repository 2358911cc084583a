#pragma once

#include "workers/cuda/kernels/sm_report.hpp"

namespace gpuvet::gpu {

/// The parts of an SM besides its tensor cores.
enum class SmUnit { fp64, fp32, fp16, integer, special, shared_memory };

/// Every block puts the same random operands through the unit: all bit patterns, subnormals, infinities and NaNs too.
cudaError_t launch_unit_on_each_sm(SmUnit unit, std::uint64_t seed, const SmLaunch& launch, cudaStream_t stream);

}  // namespace gpuvet::gpu
