#include <fmt/format.h>

#include <algorithm>

#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

using machine::HealthReading;

/// None for a GPU that is not ours.
std::optional<HealthPart> stalled_part(const HealthScope& scope, const HealthReading& reading) {
  if (!reading.gpu) {
    if (const HealthPart* gpu = scope.gpu_at(reading.part)) return *gpu;
    if (reading.part.empty()) return HealthPart{};
    return HealthPart{.subject = (reading.check.starts_with("ib-") ? "port " : "device ") + reading.part,
                      .device = reading.part};
  }
  const auto ours = std::ranges::find_if(
      scope.gpus, [&](const HealthPart& gpu) { return gpu.index == reading.gpu || gpu.device == reading.part; });
  if (ours != scope.gpus.end()) return *ours;
  const bool may_be_ours = !scope.inventory.unfinished.empty() || std::ranges::any_of(scope.gpus, [&](const auto& gpu) {
    return !gpu.index && reading.check == "driver";
  });
  if (!may_be_ours) return std::nullopt;
  return HealthPart{.subject = fmt::format("GPU {}", *reading.gpu), .device = reading.part};
}

}  // namespace

HealthCases stalled_cases(const HealthScope& scope) {
  HealthCases under_way;
  HealthCases queued;
  for (const HealthReading& reading : scope.health.readings) {
    const auto part = reading.state == HealthReading::State::waiting ? stalled_part(scope, reading) : std::nullopt;
    if (part) (reading.reason.empty() ? queued : under_way).push_back({&scope, reading.check, *part, reading});
  }
  if (!under_way.empty() || queued.empty()) return under_way;
  // The reader was stopped between two steps.
  queued.front().reading.reason = "about to make the check " + queued.front().check;
  queued.front().reading.seconds = 0;
  return {queued.front()};
}

Finding stall_finding(const HealthCase& stalled, Status status) {
  const machine::HealthReading& reading = stalled.reading;
  if (const std::string& crash = stalled.scope->health.crash; !crash.empty()) {
    return stalled.finding(Status::error, "health-crashed", fmt::format("The reader ended while {}.", reading.reason),
                           fmt::format("gpuvet-health {}.", crash),
                           "Run it again. If it recurs, look for Xid lines in the kernel log, and reinstall gpuvet.");
  }
  Finding finding = stalled.finding(
      status, "health-stalled",
      fmt::format("No answer came while {}, so the checks from there on were not made.", reading.reason),
      "The driver or the device is hung, or is very slow.",
      reading.check == "nvml" ? "Turn persistence mode on, or allow more time. If `nvidia-smi` hangs too, reboot."
                              : "Run it again, with more time. If it stops at the same place, reboot.");
  finding.value = reading.seconds;
  finding.unit = "s";
  return finding;
}

}  // namespace gpuvet::judge
