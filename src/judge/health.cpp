#include "judge/health.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/health_checks.hpp"
#include "judge/health_rules.hpp"
#include "judge/presence.hpp"

namespace gpuvet::judge {
namespace {

using machine::Health;
using machine::HealthReading;
using State = HealthReading::State;

/// A step takes milliseconds. One may take the first of these on a busy host or behind a worker that is ending, and
/// hardly the second.
constexpr double suspect_wait_s = 0.5;
constexpr double hung_wait_s = 2;

/// The survey has already matched the GPUs of the bus, NVML and CUDA one by one, as far as each could be asked.
Finding cuda_finding(const HealthScope& scope) {
  const machine::HealthPolicy& policy = scope.health.policy;
  const std::string& problem = scope.inventory.driver.cuda_problem;
  if (policy.skipped.contains("cuda"))
    return scope.finding({}, "cuda", Status::unchecked, "skipped", "Left out by --skip.");
  if (problem.empty()) {
    const auto count = scope.gpus.size();
    return scope.finding({}, "cuda", Status::pass, "healthy",
                         fmt::format("{} {}.", scope.inventory.is_amd() ? "amdgpu offers ROCm" : "CUDA starts, with",
                                     counted(count, "GPU")));
  }
  // A monitoring container is often given NVML alone.
  if (scope.inventory.driver.lacks_cuda_library && scope.health.in_container && !policy.required.contains("cuda")) {
    return scope.finding({}, "cuda", Status::unchecked, "unreadable", "This container has no CUDA library.", problem);
  }
  return scope.finding(
      {}, "cuda", Status::error, "cuda-unusable", "CUDA cannot start, so no job could use a GPU.", problem,
      "Look for Xid lines in the kernel log, and check the driver's install and the nvidia_uvm module.");
}

Findings driver_findings(const HealthScope& scope, std::optional<int> expect_gpus) {
  const machine::Inventory& inventory = scope.inventory;
  if (!inventory.unfinished.empty()) return {};
  if (scope.gpus.empty()) {
    if (expect_gpus != 0) return {};
    return {scope.finding({}, "cuda", Status::pass, "healthy", "No GPU is expected.")};
  }
  Findings findings{cuda_finding(scope)};
  for (const HealthCase& gpu : gpu_cases(scope, "driver")) {
    const bool is_known = scope.health.identity_of(gpu.part.device) != nullptr;
    if (is_known || gpu.reading.state != State::unreadable) continue;
    findings.push_back(gpu.finding(Status::error, "no-telemetry", "NVML cannot read it, so its health is unknown.",
                                   gpu.reading.reason,
                                   "Install the driver's libnvidia-ml.so.1, or reboot after an upgrade."));
  }
  return findings;
}

/// The last look, with the answers of earlier ones where it got none.
Health combined(const std::vector<Health>& looks) {
  Health health = looks.back();
  health.readings.clear();
  for (const Health& look : looks) {
    for (const HealthReading& reading : look.readings) {
      if (reading.state != State::waiting || health.find(reading.check, reading.part) == nullptr) health.put(reading);
    }
  }
  return health;
}

/// A check leaves the reader little time, so running out of it is a fault only if one step took far too long.
Status stall_status(const HealthCase& stalled, const HealthCases& stalled_before) {
  if (stalled.reading.seconds < suspect_wait_s) return Status::unchecked;
  const bool twice = std::ranges::any_of(stalled_before, [&](const HealthCase& before) {
    return before.check == stalled.check && before.part.subject == stalled.part.subject &&
           before.reading.seconds >= suspect_wait_s;
  });
  // Without persistence mode NVML takes seconds to start, every time.
  if (twice && stalled.check == "nvml") return Status::warn;
  return twice || stalled.reading.seconds >= hung_wait_s ? Status::error : Status::warn;
}

/// One finding for them all, since a virtual machine has a dozen.
Finding unchecked_summary(const HealthScope& scope, const Findings& unchecked) {
  std::vector<std::string> names;
  Json reasons = Json::object();
  for (const Finding& finding : unchecked) {
    const std::string name = finding.check.substr(finding.check.find('/') + 1);
    if (!reasons.contains(name)) names.push_back(name);
    Json& list = reasons[name];
    if (std::ranges::find(list, Json(finding.message)) == list.end()) list.push_back(finding.message);
  }
  Finding summary = scope.finding({}, "", Status::unchecked, "health-unchecked",
                                  fmt::format("Passive checks not made, or only in part: {}.", join(names, ", ")), "",
                                  "`gpuvet node health` says why.");
  summary.check = "health";
  summary.detail = std::move(reasons);
  return summary;
}

}  // namespace

std::vector<Finding> health_findings(const results::NodeResults& node, const std::vector<Finding>& so_far) {
  if (node.health.empty()) return {};
  const Health health = combined(node.health);
  const HealthScope scope = scope_of(node.inventory, health);
  // A check's own tests see the GPU's link under load, and who else is on the GPU.
  Findings all = passive_findings(scope, {"pcie-link", "processes"});

  const HealthScope first = scope_of(node.inventory, node.health.front());
  const HealthScope last = scope_of(node.inventory, node.health.back());
  const HealthCases stalled_before = node.health.size() > 1 ? stalled_cases(first) : HealthCases{};
  for (const HealthCase& stalled : stalled_cases(last))
    all.push_back(stall_finding(stalled, stall_status(stalled, stalled_before)));

  Findings findings;
  Findings unchecked;
  for (Finding& finding : all) {
    const auto says_so = [&](const Finding& other) {
      return other.device == finding.device && other.code == finding.code && other.status >= finding.status;
    };
    if (std::ranges::any_of(so_far, says_so)) continue;
    (finding.status == Status::unchecked ? unchecked : findings).push_back(std::move(finding));
  }
  if (!unchecked.empty()) findings.push_back(unchecked_summary(scope, unchecked));
  return findings;
}

Verdict judge_health(const machine::Inventory& inventory, const Health& health, std::optional<int> expect_gpus) {
  const HealthScope scope = scope_of(inventory, health);
  Verdict verdict{.findings = presence_findings(inventory, expect_gpus)};
  for (const Findings& more : {driver_findings(scope, expect_gpus), passive_findings(scope, {})}) {
    verdict.findings.insert(verdict.findings.end(), more.begin(), more.end());
  }
  for (const HealthCase& stalled : stalled_cases(scope))
    verdict.findings.push_back(stall_finding(stalled, Status::error));
  return verdict;
}

}  // namespace gpuvet::judge
