#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

constexpr const char* inspect =
    "Reset the GPUs or reboot; if it recurs, reseat the card or its bridge, or call the vendor.";
constexpr const char* garbled = "The link garbles packets, which are sent again.";
constexpr const char* dropped = "The link failed, and had to be trained again.";

/// DCGM allows 100 CRC errors a second and no other. A replay loses nothing, so it only warns.
constexpr std::array error_rules{
    RiseRule{"recovery", 0, 0, Status::fail, "nvlink-errors", "NVLink recoveries", dropped, inspect},
    RiseRule{"lost", 0, 0, Status::fail, "nvlink-errors", "Failed NVLink recoveries", "The link went down.", inspect},
    RiseRule{"crc", 100, 1, Status::fail, "nvlink-errors", "NVLink CRC errors", garbled, inspect},
    RiseRule{"data_crc", 100, 1, Status::fail, "nvlink-errors", "NVLink CRC errors", garbled, inspect},
    RiseRule{"retrained", 0, 0, Status::warn, "nvlink-errors", "NVLink recoveries", dropped, "Watch for more."},
    RiseRule{"replay", 0, 0, Status::warn, "nvlink-errors", "NVLink replays", garbled, "Watch for more."}};

/// Plug-in cards have NVLink only where someone has fitted a bridge. NVML tells them from modules only by name.
bool takes_bridge(const std::string& model) {
  constexpr std::array marks{"PCIe", "PCIE", "NVL", "RTX", "Quadro", "TITAN", " A30", " A40", "Active"};
  return std::ranges::any_of(marks, [&](const char* mark) { return model.find(mark) != std::string::npos; });
}

/// MIG turns a card's links off.
bool is_partitioned(const HealthCase& gpu) {
  const machine::HealthReading* identity = gpu.scope->health.identity_of(gpu.part.device);
  return identity != nullptr && identity->number("mig") == 1;
}

double most_links_up(const HealthCase& gpu, const HealthCases& all) {
  double most = 0;
  for (const HealthCase& other : all) {
    if (other.reading.is_read() && other.part.model == gpu.part.model) most = std::max(most, other.number("up"));
  }
  return most;
}

Finding links_down(const HealthCase& gpu, Status status, double expected, const char* cause) {
  const double up = gpu.number("up");
  const std::string message =
      up == 0 ? "All its NVLinks are down."
              : fmt::format("{:.0f} of its {:.0f} NVLinks are up; down: {}.", up, expected, gpu.reading.text("down"));
  return with_figure(gpu.finding(status, "nvlink-down", message, cause, inspect), up, expected, "links");
}

/// Bridges join two cards or four, so an odd number of linked ones proves that a bridge has lost a card.
Finding unbridged_card(const HealthCase& gpu, const HealthCases& all) {
  const auto linked = std::ranges::count_if(all, [&](const HealthCase& other) {
    return other.reading.is_read() && other.part.model == gpu.part.model && other.number("up") > 0;
  });
  if (linked == 0) return gpu.finding(Status::pass, "nvlink-unused", "No bridge is fitted.");
  const bool is_broken = linked % 2 == 1 && gpu.scope->inventory.absent.empty();
  return links_down(gpu, is_broken ? Status::fail : Status::warn, most_links_up(gpu, all),
                    is_broken ? "Like cards here are linked, and one of them lacks a partner."
                              : "Like cards here are linked, so its bridge has failed or was never fitted.");
}

}  // namespace

Findings judge_nvlink(const HealthCase& gpu, const HealthCases& all) {
  const double up = gpu.number("up");
  const double links = gpu.number("links");
  const double most = most_links_up(gpu, all);
  if (up == 0 && is_partitioned(gpu)) return {gpu.finding(Status::unchecked, "not-supported", "MIG turns NVLink off.")};
  if (up == 0 && gpu.scope->health.policy.required.contains("nvlink")) {
    return {links_down(gpu, Status::fail, std::max(most, 1.0), "The site requires NVLink.")};
  }
  if (up == 0 && takes_bridge(gpu.part.model)) return {unbridged_card(gpu, all)};
  if (up < most) return {links_down(gpu, Status::fail, most, "Like GPUs here have more links up.")};
  if (up == 0 && all.size() > 1) {
    return {
        links_down(gpu, Status::warn, links, "No GPU here has a link up, and such modules are built to be linked.")};
  }
  if (up == 0) return {gpu.finding(Status::unchecked, "not-supported", "No link is up, and it has no peer here.")};
  const machine::HealthReading* fabric = gpu.scope->health.find("fabric", gpu.part.device);
  if (up < links && fabric != nullptr && fabric->is_read()) {
    return {links_down(gpu, Status::warn, links, "Every GPU lacks as many, so an NVSwitch is the likely cause.")};
  }
  return {gpu.finding(Status::pass, "healthy", fmt::format("{:.0f} links are up.", up))};
}

Findings linkless_gpus(const HealthScope& scope) {
  const HealthCases all = gpu_cases(scope, "nvlink");
  Findings findings;
  for (const HealthCase& gpu : all) {
    if (gpu.reading.state != machine::HealthReading::State::unsupported) continue;
    if (takes_bridge(gpu.part.model) || is_partitioned(gpu) || most_links_up(gpu, all) == 0) continue;
    findings.push_back(gpu.finding(Status::fail, "nvlink-down", "It shows no NVLink, and like GPUs here have links up.",
                                   "Some drivers answer so for a GPU whose links are all down.", inspect));
  }
  return findings;
}

Findings judge_nvlink_errors(const HealthCase& gpu, const HealthCases& /*all*/) {
  return judge_rises(gpu, error_rules);
}

Findings judge_fabric(const HealthCase& gpu, const HealthCases& all) {
  const char* const action = "Start nvidia-fabricmanager, of the driver's own version, and read its log.";
  if (gpu.number("completed") == 0) {
    // Where the host keeps the switches, a guest's only GPU can work without ever registering.
    const machine::Inventory& inventory = gpu.scope->inventory;
    const bool cuda_may_work =
        inventory.driver.cuda_problem.empty() || gpu.scope->health.policy.skipped.contains("cuda");
    const bool works_alone = all.size() == 1 && inventory.host.is_virtual && cuda_may_work;
    return {gpu.finding(works_alone ? Status::warn : Status::fail, "fabric-not-ready",
                        "It has not joined the NVSwitch fabric.",
                        "The fabric manager is not running, or has not finished training the links.", action)};
  }
  if (const std::string error = gpu.reading.text("error"); !error.empty()) {
    return {gpu.finding(Status::fail, "fabric-failed", "It failed to join the NVSwitch fabric.",
                        fmt::format("For its registration, {}.", error), action)};
  }
  if (gpu.number("degraded") == 0 && gpu.number("route_unhealthy") == 0) return {};
  return {gpu.finding(Status::warn, "fabric-degraded", "Its NVSwitch fabric is degraded.",
                      gpu.number("degraded") > 0 ? "It has less than its full bandwidth." : "A route is unhealthy.",
                      "Read the fabric manager's log.")};
}

}  // namespace gpuvet::judge
