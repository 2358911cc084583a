#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/assessment.hpp"

namespace gpuvet::judge {

struct Cause {
  std::string code;
  std::string cause;
  std::string action;
};

/// Processes besides ours that were on the GPU, whether listed or only betrayed by the memory they held.
std::optional<Cause> other_users(const machine::Gpu& gpu, const std::vector<GpuProcess>& seen);

/// As other_users, but memory that nobody owns up to is enough: its holder may have been idle only for the survey.
std::optional<Cause> possible_users(const machine::Gpu& gpu, const std::vector<GpuProcess>& seen);

/// possible_users, by the survey and by every figure that has been measured on the GPU.
std::optional<Cause> users_so_far(const results::NodeResults& node, const std::string& uuid);

/// A power limit that someone has set below the card's default.
std::optional<Cause> lowered_power_limit(const machine::Gpu& gpu);

/// Heat or the power brake: what slows a GPU only when something is wrong.
std::optional<Cause> hardware_slowdown(const Telemetry& telemetry);

/// A host link that was narrower or slower under load than it should be.
std::optional<Cause> degraded_link(const Assessment& assessment);

/// Why a figure is low, other processes aside. Always has an answer, if only that the telemetry shows nothing.
Cause cause_of_low(const Assessment& assessment);

}  // namespace gpuvet::judge
