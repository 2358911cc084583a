#pragma once

#include <optional>
#include <string>

#include "judge/assessment.hpp"

namespace gpuvet::judge {

struct Cause {
  std::string code;
  std::string cause;
  std::string action;
};

/// Processes besides ours that were on the GPU, whether listed or only betrayed by the memory they held.
std::optional<Cause> other_users(const machine::Gpu& gpu, const Telemetry& telemetry);

/// Heat or the power brake: what slows a GPU only when something is wrong.
std::optional<Cause> hardware_slowdown(const Telemetry& telemetry);

/// A host link that was narrower or slower under load than it should be.
std::optional<Cause> degraded_link(const Assessment& assessment);

/// Why a figure is low, other processes aside. Always has an answer, if only that the telemetry shows nothing.
Cause cause_of_low(const Assessment& assessment);

}  // namespace gpuvet::judge
