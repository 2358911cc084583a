#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "judge/health_rules.hpp"
#include "machine/amd_log.hpp"

namespace gpuvet::judge {
namespace {

using machine::LogEvent;

constexpr const char* power_cycle = "Power-cycle the machine, and reseat the card if it recurs.";
constexpr const char* watch = "Reset the GPU when it is next idle, and watch for more.";
constexpr const char* inspect_links =
    "Reset the GPUs and switches or reboot; if it recurs, inspect the NVLink hardware.";

struct Meaning {
  int xid;
  Status status;
  const char* what;
  const char* action;
};

/// Those that DCGM fails a GPU for, those that NVIDIA's catalogue answers with a reset, and the known lesser ones.
constexpr std::array meanings{
    Meaning{13, Status::pass, "a fault in an application's kernel", ""},
    Meaning{31, Status::pass, "an application's bad memory access", ""},
    Meaning{43, Status::pass, "an application that was stopped", ""},
    Meaning{45, Status::pass, "cleaning up after an application", ""},
    Meaning{48, Status::fail, "a double-bit ECC error", reset_gpu},
    Meaning{54, Status::fail, "auxiliary power is not connected", "Inspect the card's power cables."},
    Meaning{62, Status::fail, "an internal microcontroller halted", reset_gpu},
    Meaning{63, Status::warn, "a memory row was marked for remapping", watch},
    Meaning{64, Status::fail, "a memory row could not be remapped", replace_card},
    Meaning{74, Status::fail, "an NVLink error", inspect_links},
    Meaning{79, Status::fail, "the GPU fell off the bus", power_cycle},
    Meaning{92, Status::warn, "many single-bit ECC errors", watch},
    Meaning{94, Status::warn, "a memory error, contained to one application", watch},
    Meaning{95, Status::fail, "a memory error that could not be contained", reset_gpu},
    Meaning{109, Status::fail, "a context switch timed out", reset_gpu},
    Meaning{110, Status::fail, "a security fault", power_cycle},
    Meaning{119, Status::fail, "the GSP firmware stopped answering", reset_gpu},
    Meaning{120, Status::fail, "an error in the GSP firmware", reset_gpu},
    Meaning{136, Status::fail, "a link could not be trained", reset_gpu},
    Meaning{140, Status::fail, "an ECC error that was not recovered from", reset_gpu},
    Meaning{143, Status::fail, "the GPU could not be started", reset_gpu},
    Meaning{154, Status::pass, "the advice that follows another Xid", ""},
};
constexpr int first_nvlink_xid = 144;
constexpr int last_nvlink_xid = 150;
/// A log that starts later than this after boot has lost its first lines.
constexpr double boot_messages_s = 60;

Meaning meaning_of(const LogEvent& event) {
  if (event.kind == "off-bus") return {0, Status::fail, "The GPU fell off the bus", power_cycle};
  if (event.kind == "sxid") {
    return event.fatal == true
               ? Meaning{0, Status::fail, "a fatal NVSwitch error", inspect_links}
               : Meaning{0, Status::warn, "an NVSwitch error", "Read the fabric manager's log, and watch for more."};
  }
  if (event.code >= first_nvlink_xid && event.code <= last_nvlink_xid) {
    return event.fatal == true
               ? Meaning{0, Status::fail, "a fatal NVLink error", inspect_links}
               : Meaning{0, Status::warn, "an NVLink error", "If it recurs, inspect the NVLink hardware."};
  }
  const auto* known = std::ranges::find(meanings, event.code, &Meaning::xid);
  if (known != meanings.end()) return *known;
  return {0, Status::warn, "an error that gpuvet has no rule for", "Look it up in NVIDIA's Xid catalogue."};
}

std::string code_of(const LogEvent& event, Status status) {
  if (event.kind == "off-bus") return "gpu-off-bus";
  if (status == Status::pass) return "xid-benign";
  return event.kind + (status == Status::fail ? "-fatal" : "-warning");
}

struct Owner {
  HealthPart part;
  /// The worst that its errors can be for us.
  Status at_most = Status::fail;
};

Owner owner_of(const HealthScope& scope, const LogEvent& event) {
  if (event.kind == "sxid") return {{.subject = "NVSwitch " + event.address, .device = event.address}};
  if (const HealthPart* gpu = scope.gpu_at(event.address)) return {*gpu};
  Owner owner{{.subject = event.address.empty() ? "a GPU" : "GPU " + event.address, .device = event.address}};
  for (const machine::AbsentGpu& gpu : scope.inventory.absent) {
    if (!gpu.pci_address.starts_with(event.address + '.')) continue;
    owner.part = {.subject = "GPU " + gpu.pci_address, .device = gpu.uuid.empty() ? gpu.pci_address : gpu.uuid};
    const bool is_anothers = gpu.state == machine::GpuState::withheld || gpu.state == machine::GpuState::vfio;
    return is_anothers ? Owner{owner.part, Status::unchecked} : owner;
  }
  // A host's GPU that is nowhere to be seen has left the bus, but one beyond a container's sight may be another's.
  if (scope.health.in_container || scope.health.gpus_selected) owner.at_most = Status::warn;
  return owner;
}

Finding event_finding(const HealthScope& scope, const LogEvent& event) {
  const Meaning meaning = meaning_of(event);
  const Owner owner = owner_of(scope, event);
  const std::string name = fmt::format("{} {}", event.kind == "sxid" ? "SXid" : "Xid", event.code);
  const std::string message = event.kind == "off-bus"
                                  ? fmt::format("{} {}.", meaning.what, scope.ago(event.time))
                                  : fmt::format("{}, {}: {}.", name, scope.ago(event.time), meaning.what);
  Finding finding =
      scope.finding(owner.part, "xid", std::min(meaning.status, owner.at_most), code_of(event, meaning.status), message,
                    "The kernel logged: " + event.line, meaning.action);
  if (event.kind != "off-bus") finding.detail = {{event.kind, event.code}};
  if (owner.at_most == Status::unchecked) {
    finding.status = Status::unchecked;
    finding.code = "xid-not-ours";
    finding.message =
        fmt::format("{} on a GPU that is not ours.", event.kind == "off-bus" ? "A fall off the bus" : name);
    finding.action.clear();
  }
  return finding;
}

/// None for a GPU that the inventory leaves out, such as the Radeon that drives a screen.
std::optional<Finding> amd_event_finding(const HealthScope& scope, const LogEvent& event) {
  const auto is_there = [&](const machine::AbsentGpu& gpu) { return gpu.pci_address.starts_with(event.address + '.'); };
  if (scope.gpu_at(event.address) == nullptr && std::ranges::none_of(scope.inventory.absent, is_there)) {
    return std::nullopt;
  }
  const Owner owner = owner_of(scope, event);
  const auto* known = std::ranges::find(machine::amd_messages, event.kind, &machine::AmdMessage::kind);
  const std::string message = fmt::format("amdgpu, {}: {}.", scope.ago(event.time),
                                          known != machine::amd_messages.end() ? known->what : event.kind);
  const std::string cause = "The kernel logged: " + event.line;
  Finding finding = event.fatal == true
                        ? scope.finding(owner.part, "xid", Status::fail, "amdgpu-fatal", message, cause,
                                        "Power-cycle the machine; if it recurs, have the card inspected.")
                        : scope.finding(owner.part, "xid", Status::warn, "amdgpu-warning", message, cause,
                                        "Read the lines around it in the kernel log, and watch for more.");
  if (owner.at_most == Status::unchecked) {
    finding = scope.finding(owner.part, "xid", Status::unchecked, "xid-not-ours",
                            "amdgpu logged a fault of a GPU that is not ours.", cause);
  }
  finding.detail = {{"amdgpu", event.kind}};
  return finding;
}

}  // namespace

Findings judge_xid(const HealthCase& log, const HealthCases& /*all*/) {
  const HealthScope& scope = *log.scope;
  const std::vector<LogEvent>& events = scope.health.history.events;
  Findings findings;
  for (const LogEvent& event : events) {
    const auto has_its_xid = [&](const LogEvent& other) {
      return other.kind == "xid" && other.code == 79 && other.address == event.address && scope.is_recent(other.time);
    };
    if (!scope.is_recent(event.time) || (event.kind == "off-bus" && std::ranges::any_of(events, has_its_xid))) continue;
    const auto finding = event.kind.starts_with("amd-") ? amd_event_finding(scope, event) : event_finding(scope, event);
    if (finding) findings.push_back(*finding);
  }
  if (!log.reading.is_read()) return findings;

  const double first_time = log.number("first_time");
  if (first_time > boot_messages_s && scope.is_recent(first_time)) {
    findings.push_back(log.finding(Status::unchecked, "log-short",
                                   "The kernel log begins only " + scope.ago(first_time) + ".",
                                   "Later lines have pushed out the earlier ones, or it was cleared.",
                                   "Run this more often, or raise log_buf_len."));
  }
  if (std::ranges::none_of(findings, [](const Finding& finding) { return finding.status >= Status::warn; })) {
    const double span = first_time > boot_messages_s ? scope.health.time - first_time : scope.health.policy.look_back_s;
    const std::string last = span_text(std::clamp(span, 0.0, scope.health.policy.look_back_s));
    findings.insert(findings.begin(),
                    log.finding(Status::pass, "healthy", "No GPU fault logged in the last " + last + "."));
  }
  return findings;
}

}  // namespace gpuvet::judge
