#include "machine/amd_survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "machine/amd_sensors.hpp"
#include "machine/host_facts.hpp"
#include "machine/numa.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

std::string why_not_selected() {
  std::vector<std::string> set;
  for (const char* variable : amd_visibility_variables) {
    if (environment_variable(variable)) set.emplace_back(variable);
  }
  return join(set, " with ") + " does not select it";
}

/// For a card that amdgpu has taken, and that has no node which we may open.
std::pair<GpuState, std::string> why_nodeless(const AmdCard& card) {
  const bool lacks_kfd = !is_present(system_path("/dev/kfd"));
  if (lacks_kfd && !in_container()) return {GpuState::unusable, "amdgpu has taken it, but /dev/kfd is absent"};
  if (std::string why = why_closed("/dev/kfd"); !why.empty()) return {GpuState::withheld, why};
  for (const std::string& name : names_in(card.folder / "drm")) {
    if (!name.starts_with("renderD")) continue;
    if (std::string why = why_closed("/dev/dri/" + name); !why.empty()) return {GpuState::withheld, why};
  }
  return {GpuState::unusable, "amdgpu has taken it, but does not offer it to ROCm"};
}

/// None if work can run on it.
std::optional<std::pair<GpuState, std::string>> why_card_is_absent(const AmdCard& card) {
  const std::string bound = "it is bound to " + card.driver;
  // gim is AMD's driver for a host that shares its GPUs among virtual machines.
  if (card.driver == "pci-stub" || card.driver == "gim" || card.driver.find("vfio") != std::string::npos) {
    return {{GpuState::vfio, bound}};
  }
  if (!card.driver.empty() && card.driver != "amdgpu") return {{GpuState::other, bound}};
  if (is_silent(card.folder)) return {{GpuState::lost, "it no longer answers on the PCI bus"}};
  if (card.driver.empty()) return {{GpuState::unclaimed, "no driver has taken it"}};
  return card.nodes.empty() ? std::optional(why_nodeless(card)) : std::nullopt;
}

/// The memory's clock and width are left out: what they make in bytes differs with the kind of memory.
Gpu describe_amd_gpu(const AmdCard& card, const AmdNode& node, bool is_virtual) {
  Gpu gpu{.uuid = node.uuid,
          .parent_uuid = card.is_partitioned ? card.uuid : "",
          .name = card.name,
          .serial = read_value(card.folder / "serial_number"),
          .pci_address = card.address,
          .index = node.index,
          .sm_count = node.compute_units,
          .max_sm_clock_mhz = node.max_clock_mhz,
          .memory_bytes = node.memory_bytes,
          .power_limit_w = read_sensor(card, AmdSensor::power_limit_w),
          .default_power_limit_w = read_sensor(card, AmdSensor::default_power_limit_w),
          .utilization_percent = read_sensor(card, AmdSensor::busy_percent),
          .card_link = read_sysfs_link(card.edge, "max"),
          .slot_link = is_virtual ? PcieLink{} : best_link(card.edge),
          .upstream_link = is_virtual ? PcieLink{} : slowest_link_above_port(card.edge),
          .numa_node = numa_node_of(card.address),
          .vbios = read_value(card.folder / "vbios_version"),
          .architecture = node.architecture};
  if (const auto processes = amd_processes(node)) {
    gpu.processes = *processes;
    std::uint64_t used = 0;
    for (const GpuProcess& process : *processes) used += process.memory_bytes.value_or(0);
    gpu.used_memory_bytes = used;
  }
  return gpu;
}

}  // namespace

void survey_amd_gpus(Inventory& inventory, const std::function<void(const Inventory&)>& report) {
  const auto announce = [&](std::string step) {
    inventory.unfinished = std::move(step);
    report(inventory);
  };
  inventory.driver = {
      .installed = is_present(system_path("/sys/module/amdgpu")), .version = amdgpu_version(), .vendor = Vendor::amd};
  std::vector<std::string> unusable;
  for (const AmdCard& card : amd_cards()) {
    announce(fmt::format("reading the GPU at {} through amdgpu", card.address));
    if (const auto why = why_card_is_absent(card)) {
      inventory.absent.push_back({why->first, card.address, card.uuid, why->second});
      unusable.push_back(card.address);
      continue;
    }
    for (const AmdNode& node : card.nodes) {
      if (!node.ordinal) inventory.absent.push_back({GpuState::withheld, card.address, node.uuid, why_not_selected()});
    }
  }
  for (const AmdNode& node : read_amd_nodes()) {
    const fs::path devices = system_path("/sys/bus/pci/devices");
    if (is_present(devices / node.pci_address) || names_in(devices).empty()) continue;
    inventory.absent.push_back(
        {GpuState::lost, node.pci_address, node.uuid, "the driver has it, but it is gone from the PCI bus"});
  }
  for (const auto& [card, node] : visible_amd_gpus()) {
    if (std::ranges::count(unusable, card.address) > 0) continue;
    announce(fmt::format("reading GPU {} ({}) through amdgpu", node.index, card.address));
    inventory.gpus.push_back(describe_amd_gpu(card, node, inventory.host.is_virtual));
  }
  if (inventory.driver.installed) inventory.driver.cuda_problem = why_closed("/dev/kfd");
  announce("");
}

std::vector<AbsentGpu> unjudged_instincts() {
  std::vector<AbsentGpu> absent;
  if (!is_present(system_path("/sys/module/amdgpu"))) return absent;
  for (const AmdCard& card : amd_cards_on_bus()) {
    if (card.kind != AmdKind::instinct || card.driver != "amdgpu") continue;
    absent.push_back({named_vendor() ? GpuState::withheld : GpuState::unusable, card.address, card.uuid,
                      "it is AMD's, and one run judges the GPUs of one vendor, which GPUVET_VENDOR chooses"});
  }
  return absent;
}

}  // namespace gpuvet::machine
