#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

constexpr const char* reseat = "Reseat the card and its riser, or move it to a full-width slot.";
/// DCGM's limit is this many replays a minute for each GT/s of each lane.
constexpr double replays_per_gigatransfer = 0.06;
/// GT/s of a lane, from generation 1 up.
constexpr std::array lane_rates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};

/// Slots are often wired with fewer lanes than they claim, so only a like card that does better proves a fault.
Finding narrow_link(const HealthCase& one, const HealthCases& all, double max_width) {
  const double width = one.number("width");
  const bool lags = std::ranges::any_of(all, [&](const HealthCase& other) {
    return other.part.model == one.part.model && other.number("width") > width;
  });
  return with_figure(one.finding(lags ? Status::fail : Status::warn, "pcie-narrow",
                                 fmt::format("Its PCIe link is x{:.0f} of x{:.0f}.", width, max_width),
                                 lags ? "Lanes have failed to train, since a like card here has more."
                                      : "Lanes have failed to train, or the slot is wired with fewer than it claims.",
                                 reseat),
                     width, max_width, "lanes");
}

/// Whether any traffic could go from one device to another without the CPU.
bool has_peers(const HealthScope& scope) {
  return !scope.gpus.empty() &&
         (scope.gpus.size() > 1 || std::ranges::any_of(scope.health.readings, [](const machine::HealthReading& one) {
            return one.text("kind") == "nic";
          }));
}

/// None if isolating the devices from each other costs speed for nothing.
std::optional<Finding> excuse_for_isolation(const HealthCase& one) {
  if (!has_peers(*one.scope)) return one.finding(Status::pass, "healthy", "No traffic between devices to slow.");
  if (std::ranges::count(one.scope->inventory.absent, machine::GpuState::vfio, &machine::AbsentGpu::state) == 0) {
    return std::nullopt;
  }
  return one.finding(Status::pass, "healthy", "On, as virtual machines here need.");
}

}  // namespace

Findings judge_pcie_link(const HealthCase& gpu, const HealthCases& all) {
  double max_width = gpu.number("max_width");
  if (const auto* path = gpu.scope->health.find("pcie-path", gpu.part.address)) {
    max_width = std::min(max_width, path->number("max_width").value_or(max_width));
  }
  if (gpu.number("width") >= max_width) return {};
  const Finding narrow = narrow_link(gpu, all, max_width);
  if (narrow.status == Status::fail || !gpu.scope->inventory.host.is_virtual) return {narrow};
  return {
      gpu.finding(Status::unchecked, "unreadable",
                  fmt::format("It shows x{:.0f} of x{:.0f}, but a VM hides the slot.", gpu.number("width"), max_width),
                  "", "Measure the link with `gpuvet check`.")};
}

Findings judge_pcie_path(const HealthCase& device, const HealthCases& all) {
  Findings findings;
  // A GPU's own link has its own check, and slows down when idle. An adapter's does not.
  if (device.reading.text("kind") == "nic") {
    if (device.number("width") < device.number("max_width")) {
      findings.push_back(narrow_link(device, all, device.number("max_width")));
    } else if (device.number("generation") < device.number("max_generation")) {
      findings.push_back(device.finding(Status::warn, "pcie-slow",
                                        fmt::format("Its PCIe link is at generation {:.0f} of {:.0f}.",
                                                    device.number("generation"), device.number("max_generation")),
                                        "The link has fallen back to a lower speed, or the firmware holds it there.",
                                        "Reseat the card, and check the slot's speed in the firmware settings."));
    }
  }
  if (const std::string bridge = device.reading.text("bridge"); !bridge.empty()) {
    const double width = device.number("bridge_width");
    const double max_width = device.number("bridge_max_width");
    findings.push_back(with_figure(
        device.finding(
            Status::warn, "pcie-narrow",
            fmt::format("The PCIe link above its switch {} is x{:.0f} of x{:.0f}.", bridge, width, max_width),
            "Lanes have failed to train, and every device behind the switch shares the rest.",
            "Unless the machine is built that way, reseat the switch's riser or cable."),
        width, max_width, "lanes"));
    findings.back().peer = bridge;
  }
  return findings;
}

Findings judge_pcie_replays(const HealthCase& gpu, const HealthCases& /*all*/) {
  // The link's best, since it is idle now and was not when the replays came.
  const auto& gpus = gpu.scope->inventory.gpus;
  const auto known = std::ranges::find(gpus, gpu.part.address, &machine::Gpu::pci_address);
  const machine::PcieLink link = known != gpus.end() ? known->slot_link : machine::PcieLink{};
  const auto generation = std::clamp<std::ptrdiff_t>(link.generation.value_or(5), 1, std::ssize(lane_rates));
  const double limit = std::ceil(replays_per_gigatransfer * lane_rates.at(static_cast<std::size_t>(generation - 1)) *
                                 link.width.value_or(16));
  const std::array rules{RiseRule{"replays", limit, 60, Status::warn, "pcie-replays", "PCIe replays",
                                  "The link garbles packets, which are sent again.", "Reseat the card and its riser."}};
  return judge_rises(gpu, rules);
}

Findings judge_acs(const HealthCase& device, const HealthCases& /*all*/) {
  const std::string ports = device.reading.text("ports");
  if (ports.empty()) return {};
  if (const auto excuse = excuse_for_isolation(device)) return {*excuse};
  Finding finding = device.finding(
      Status::warn, "acs-on", "ACS is on at a PCIe switch above it.",
      "Traffic between devices on the switch goes round by the CPU, which slows peer copies and GPUDirect RDMA.",
      "Unless the machine hosts virtual machines, turn ACS off; `lspci -vvv` shows the ports as ACSCtl: SrcValid+.");
  finding.peer = ports;
  return {finding};
}

Findings judge_iommu(const HealthCase& gpu, const HealthCases& /*all*/) {
  if (!gpu.reading.text("mode").starts_with("DMA")) return {};
  if (const auto excuse = excuse_for_isolation(gpu)) return {*excuse};
  return {gpu.finding(Status::warn, "iommu-on", "The IOMMU translates its addresses.",
                      "That slows or breaks traffic between PCIe devices.",
                      "Unless the machine's maker says to keep it, boot with iommu=pt.")};
}

}  // namespace gpuvet::judge
