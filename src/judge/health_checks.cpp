#include "judge/health_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

using State = machine::HealthReading::State;

struct PassiveCheck {
  const char* name;
  HealthCases (*cases)(const HealthScope&, const std::string&);
  Findings (*judge)(const HealthCase&, const HealthCases&);
  /// For a case with no finding.
  const char* all_well;
  /// What no single case can show.
  Findings (*beyond_cases)(const HealthScope&) = nullptr;
  /// What earlier runs saw, or a reading that was cut short, can show a fault even though the case was not read.
  bool judges_unread = false;
};

constexpr std::array checks{
    PassiveCheck{"xid", host_cases, judge_xid, "", nullptr, true},
    PassiveCheck{"ecc", gpu_cases, judge_ecc, "No new uncorrectable errors.", nullptr, true},
    PassiveCheck{"sram", gpu_cases, judge_sram, "Errors are below NVIDIA's threshold."},
    PassiveCheck{"remap", gpu_cases, judge_remap, "No memory repair is pending or has failed.", nullptr, true},
    PassiveCheck{"recovery", gpu_cases, judge_recovery, "The driver asks for no reset."},
    PassiveCheck{"clocks", gpu_cases, judge_clocks, "No slowdown for heat or power supply.", nullptr, true},
    PassiveCheck{"pcie-link", gpu_cases, judge_pcie_link, "As wide as the slot allows."},
    PassiveCheck{"pcie-path", pci_cases, judge_pcie_path, "No bridge or adapter has lost lanes."},
    PassiveCheck{"pcie-replays", gpu_cases, judge_pcie_replays, "Within the limit."},
    PassiveCheck{"nvlink", gpu_cases, judge_nvlink, "", linkless_gpus},
    PassiveCheck{"nvlink-errors", gpu_cases, judge_nvlink_errors, "Within the limits."},
    PassiveCheck{"fabric", gpu_cases, judge_fabric, "Registered with the fabric manager."},
    PassiveCheck{"ib-ports", port_cases, judge_port, "", missing_ports},
    PassiveCheck{"ib-counters", port_cases, judge_port_counters, "Within the limits."},
    PassiveCheck{"acs", pci_cases, judge_acs, "No switch redirects peer traffic."},
    PassiveCheck{"iommu", pci_cases, judge_iommu, "Off or passing through."},
    PassiveCheck{"peermem", host_cases, judge_peermem, "The module is loaded."},
    PassiveCheck{"processes", user_cases, judge_processes, "Idle."},
};

/// What AMD's GPUs and their driver have no counterpart of.
constexpr std::array<std::string_view, 6> nvidias_own_checks{"sram",          "recovery", "nvlink",
                                                             "nvlink-errors", "fabric",   "peermem"};

std::string as_sentence(std::string clause) {
  // "sysfs" and "libnvidia-ml.so.1" are names.
  if (!clause.empty() && !clause.starts_with("sysfs") && !clause.starts_with("lib")) {
    clause.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(clause.front())));
  }
  return clause + '.';
}

Finding unread_finding(const HealthCase& one) {
  const std::string reason = as_sentence(one.reading.state == State::waiting ? "no answer came" : one.reading.reason);
  if (one.reading.state == State::lost) {
    return one.finding(
        Status::fail, "gpu-lost", "The driver cannot reach this GPU.", reason,
        "Look for Xid lines in the kernel log, power-cycle the machine, and reseat the card if it recurs.");
  }
  const bool is_absent = one.reading.state == State::unsupported;
  if (!one.scope->health.policy.required.contains(one.check)) {
    return one.finding(Status::unchecked, is_absent ? "not-supported" : "unreadable", reason);
  }
  return one.finding(is_absent ? Status::fail : Status::error, is_absent ? "feature-missing" : "unreadable",
                     fmt::format("The check {} is required, and could not be made.", one.check), reason,
                     "Remove the cause, or take the check out of --require.");
}

Findings findings_of(const HealthScope& scope, const PassiveCheck& check) {
  const HealthCases cases = check.cases(scope, check.name);
  Findings findings = check.beyond_cases != nullptr ? check.beyond_cases(scope) : Findings{};
  for (const HealthCase& one : cases) {
    Findings more = one.reading.is_read() || check.judges_unread ? check.judge(one, cases) : Findings{};
    if (one.reading.is_read()) {
      if (more.empty()) more.push_back(one.finding(Status::pass, "healthy", check.all_well));
    } else if (one.reading.state != State::waiting || scope.health.policy.required.contains(one.check)) {
      more.push_back(unread_finding(one));
    }
    findings.insert(findings.end(), more.begin(), more.end());
  }
  return findings;
}

Findings history_findings(const HealthScope& scope) {
  const machine::Health& health = scope.health;
  Findings findings;
  if (!health.history_damage.empty()) {
    findings.push_back(scope.finding({}, "history", Status::warn, "history-damaged",
                                     "What earlier runs saw is lost, so a recent fault may be forgotten.",
                                     health.history_damage + ".", "If it recurs, check the disk of the state folder."));
  }
  if (!health.history_unsaved.empty()) {
    findings.push_back(scope.finding({}, "history", Status::unchecked, "history-not-kept",
                                     "Counts are not kept: " + health.history_unsaved + ".", "",
                                     "Set GPUVET_STATE_DIR to a folder that can be written."));
  }
  return findings;
}

}  // namespace

Findings passive_findings(const HealthScope& scope, const std::set<std::string>& left_out) {
  Findings findings;
  for (const PassiveCheck& check : checks) {
    if (left_out.contains(check.name)) continue;
    if (scope.inventory.is_amd() && std::ranges::count(nvidias_own_checks, check.name) > 0) {
      if (!scope.health.policy.required.contains(check.name)) continue;
      const machine::HealthReading absent{.state = State::unsupported, .reason = "it is only for NVIDIA's GPUs"};
      findings.push_back(unread_finding({&scope, check.name, {}, absent}));
      continue;
    }
    if (scope.health.policy.skipped.contains(check.name)) {
      findings.push_back(scope.finding({}, check.name, Status::unchecked, "skipped", "Left out by --skip."));
      continue;
    }
    for (Finding& finding : findings_of(scope, check)) {
      const auto is_also_lost = [&](const Finding& other) {
        return other.code == "gpu-lost" && other.device == finding.device;
      };
      if (finding.code != "gpu-lost" || std::ranges::none_of(findings, is_also_lost))
        findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : history_findings(scope)) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace gpuvet::judge
