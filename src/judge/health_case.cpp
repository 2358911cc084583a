#include "judge/health_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

using machine::HealthReading;
using State = HealthReading::State;

HealthReading unread(State state, std::string reason) { return {.state = state, .reason = std::move(reason)}; }

/// Why a part has no reading, from that of the step that should have led to one.
HealthReading inherited(const HealthReading* listing, const char* otherwise) {
  if (listing == nullptr) return unread(State::waiting, "");
  return listing->is_read() ? unread(State::unreadable, otherwise) : unread(listing->state, listing->reason);
}

HealthReading gpu_reading(const machine::Health& health, const std::string& check, const HealthPart& gpu) {
  if (const HealthReading* reading = health.find(check, gpu.device)) return *reading;
  const auto identity = std::ranges::find_if(health.readings, [&](const HealthReading& reading) {
    return reading.check == "driver" && !reading.is_read() && reading.gpu == gpu.index;
  });
  if (const HealthReading* amdgpu = health.find("amdgpu", "")) return inherited(amdgpu, "amdgpu does not list it");
  HealthReading reading =
      inherited(identity != health.readings.end() ? &*identity : health.find("nvml", ""), "NVML does not list it");
  // That NVML cannot name a GPU does not show that the GPU lacks a feature.
  if (reading.state == State::unsupported) reading.state = State::unreadable;
  return reading;
}

}  // namespace

const HealthPart* HealthScope::gpu_at(const std::string& address) const {
  const auto found = std::ranges::find_if(
      gpus, [&](const HealthPart& gpu) { return gpu.address == address || gpu.address.starts_with(address + '.'); });
  return address.empty() || found == gpus.end() ? nullptr : &*found;
}

std::string HealthScope::ago(double time) const { return span_text(std::max(health.time - time, 0.0)) + " ago"; }

Finding HealthScope::finding(const HealthPart& part, const std::string& check, Status status, std::string code,
                             std::string message, std::string cause, std::string action) const {
  return {.status = status,
          .code = std::move(code),
          .check = "health/" + check,
          .node = inventory.node,
          .device = part.device,
          .serial = part.serial,
          .message = std::move(message),
          .cause = std::move(cause),
          .action = std::move(action),
          .subject = part.subject};
}

Finding HealthCase::finding(Status status, std::string code, std::string message, std::string cause,
                            std::string action) const {
  return scope->finding(part, check, status, std::move(code), std::move(message), std::move(cause), std::move(action));
}

HealthScope scope_of(const machine::Inventory& inventory, const machine::Health& health) {
  HealthScope scope{.inventory = inventory, .health = health};
  const auto add = [&](HealthPart gpu) {
    if (std::ranges::count(scope.gpus, gpu.device, &HealthPart::device) == 0) scope.gpus.push_back(std::move(gpu));
  };
  for (const machine::Gpu& gpu : inventory.gpus) {
    const std::string name = subject_name(inventory, gpu.uuid);
    add({name.substr(0, name.find(" MIG-")), gpu.card_uuid(), gpu.serial, gpu.pci_address,
         gpu.name.substr(0, gpu.name.find(" MIG ")), gpu.index});
  }
  // A survey that hangs at one GPU never reaches those after it.
  for (const HealthReading& reading : health.readings) {
    if (inventory.unfinished.empty() || health.gpus_selected) break;
    const std::string uuid = reading.text("uuid");
    if (reading.check != "driver" || uuid.empty()) continue;
    if (std::ranges::count(inventory.absent, uuid, &machine::AbsentGpu::uuid) > 0) continue;
    add({fmt::format("GPU {}", reading.gpu.value_or(0)), uuid, "", reading.text("address"), reading.text("name"),
         reading.gpu});
  }
  std::ranges::stable_sort(scope.gpus, {}, &HealthPart::index);
  return scope;
}

HealthCases host_cases(const HealthScope& scope, const std::string& check) {
  const HealthReading* reading = scope.health.find(check, "");
  return {{&scope, check, {}, reading != nullptr ? *reading : unread(State::waiting, "")}};
}

HealthCases gpu_cases(const HealthScope& scope, const std::string& check) {
  HealthCases cases;
  for (const HealthPart& gpu : scope.gpus) cases.push_back({&scope, check, gpu, gpu_reading(scope.health, check, gpu)});
  return cases;
}

HealthCases user_cases(const HealthScope& scope, const std::string& check) {
  HealthCases cases;
  for (const HealthPart& card : scope.gpus) {
    const auto count_before = cases.size();
    for (const machine::Gpu& gpu : scope.inventory.gpus) {
      if (gpu.parent_uuid != card.device) continue;
      const HealthPart slice{subject_name(scope.inventory, gpu.uuid), gpu.uuid, gpu.serial, "", "", gpu.index};
      cases.push_back({&scope, check, slice, gpu_reading(scope.health, check, slice)});
    }
    if (cases.size() == count_before) cases.push_back({&scope, check, card, gpu_reading(scope.health, check, card)});
  }
  return cases;
}

HealthCases pci_cases(const HealthScope& scope, const std::string& check) {
  HealthCases cases;
  for (const HealthReading& reading : scope.health.readings) {
    if (reading.check != check) continue;
    if (const HealthPart* gpu = scope.gpu_at(reading.part)) cases.push_back({&scope, check, *gpu, reading});
    if (reading.text("kind") != "nic") continue;
    const HealthPart adapter{
        .subject = "adapter " + reading.part, .device = reading.part, .model = reading.text("model")};
    cases.push_back({&scope, check, adapter, reading});
  }
  if (cases.empty() && !scope.gpus.empty()) {
    cases.push_back({&scope, check, {}, inherited(scope.health.find("pci", ""), "sysfs does not show the GPUs")});
  }
  return cases;
}

bool names_port(const std::string& name, const std::string& port) {
  return port == name || port.starts_with(name + ':');
}

HealthCases port_cases(const HealthScope& scope, const std::string& check) {
  const auto& names = scope.health.policy.ib_ports;
  HealthCases cases;
  for (const HealthReading& reading : scope.health.readings) {
    const auto is_it = [&](const std::string& name) { return names_port(name, reading.part); };
    if (reading.check != check || (!names.empty() && std::ranges::none_of(names, is_it))) continue;
    const HealthPart port{.subject = "port " + reading.part, .device = reading.part, .model = reading.text("model")};
    cases.push_back({&scope, check, port, reading});
  }
  if (cases.empty() && names.empty()) {
    cases.push_back({&scope, check, {}, inherited(scope.health.find("infiniband", ""), "sysfs shows no port")});
  }
  return cases;
}

Finding with_figure(Finding finding, double value, double expected, std::string unit) {
  finding.value = value;
  finding.expected = expected;
  finding.unit = std::move(unit);
  return finding;
}

std::string span_text(double seconds) {
  constexpr double minute = 60;
  constexpr double hour = 60 * minute;
  if (seconds < 2 * minute) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * hour) return fmt::format("{:.0f} min", seconds / minute);
  return fmt::format("{:g} h", std::round(10 * seconds / hour) / 10);
}

}  // namespace gpuvet::judge
