#pragma once

#include <string>
#include <string_view>

#include "workers/tools/tool.hpp"

/// ROCm's own bench programs.
namespace gpuvet::rocm {

/// For one run of a program, unless the suite's `timeout` is shorter. The longest sweeps take minutes.
inline constexpr Seconds program_timeout{1800};

/// As tools::find_tool, and then in $ROCM_PATH/bin or /opt/rocm/bin.
fs::path find_program(const sdk::Job& job, const std::string& name, std::string_view source);

/// HIP's number for the GPU of the parameter `device`, which is then watched. Throws sdk::JobError.
int chosen_ordinal(sdk::Job& job);

}  // namespace gpuvet::rocm
