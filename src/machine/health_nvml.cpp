#include "machine/health_nvml.hpp"

#include <fmt/format.h>

#include <array>
#include <thread>

#include "base/units.hpp"
#include "machine/gpu_processes.hpp"
#include "machine/pci_bus.hpp"

namespace gpuvet::machine {
namespace {

using State = HealthReading::State;

/// An idle card shows a few MiB.
constexpr std::uint64_t idle_memory_bytes = 256 * mib;

struct GpuCheck {
  const char* name;
  const char* step;
  void (*read)(const Nvml&, nvmlDevice_t, HealthReading&);
};

/// The gravest first, since a call that hangs hides those after it.
constexpr std::array gpu_checks{
    GpuCheck{"ecc", "reading its ECC counts", read_ecc},
    GpuCheck{"remap", "reading its remapped rows", read_remap},
    GpuCheck{"sram", "reading its SRAM error status", read_sram},
    GpuCheck{"recovery", "asking whether it needs a reset", read_recovery},
    GpuCheck{"clocks", "reading its clock events", read_clocks},
    GpuCheck{"pcie-link", "reading its PCIe link", read_pcie_link},
    GpuCheck{"pcie-replays", "reading its PCIe replays", read_pcie_replays},
    GpuCheck{"fabric", "reading its fabric state", read_fabric},
    GpuCheck{"nvlink", "reading the state of its NVLinks", read_nvlink},
    GpuCheck{"nvlink-errors", "reading its NVLink error counts", read_nvlink_errors},
};

void read_processes(const Nvml& nvml, nvmlDevice_t device, Clock::time_point patience, HealthReading& reading) {
  for (;; std::this_thread::sleep_for(between_looks)) {
    const auto processes = compute_processes(nvml, device);
    // The older query counts the driver's own reservation as used.
    nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
    const bool has_memory = nvml.memory_v2(device, &memory) == NVML_SUCCESS;
    const bool is_busy = (processes && !processes->empty()) || (has_memory && memory.used > idle_memory_bytes);
    if (is_busy && Clock::now() < patience) continue;
    if (has_memory) reading.numbers["used_bytes"] = static_cast<double>(memory.used);
    if (processes) reading.processes = *processes;
    if (!processes && !is_busy) {
      reading.state = State::unreadable;
      reading.reason = "the driver does not list them";
    }
    return;
  }
}

ProbeChain gpu_probes(const HealthPolicy& policy, const Nvml& nvml, nvmlDevice_t device,
                      const HealthReading& identity) {
  const std::string uuid = identity.text("uuid");
  ProbeChain chain;
  for (const GpuCheck& check : gpu_checks) {
    chain.push_back({{.check = check.name, .part = uuid, .gpu = identity.gpu},
                     check.step,
                     [=, &nvml](HealthReading& reading) { check.read(nvml, device, reading); }});
  }
  const auto patience = after(policy.expect_idle ? time_to_leave : Seconds(0));
  // Only root may list the processes of a whole card in MIG mode.
  for (nvmlDevice_t user : identity.number("mig") == 1 ? nvml.slices_of(device) : std::vector{device}) {
    chain.push_back(
        {{.check = "processes", .part = user == device ? uuid : ask_text(nvml.uuid, user), .gpu = identity.gpu},
         policy.expect_idle ? "waiting for its processes to end" : "listing its processes",
         [=, &nvml](HealthReading& reading) { read_processes(nvml, user, patience, reading); }});
  }
  return chain;
}

void identify(const Prober& prober, const Nvml& nvml, unsigned index, HealthReading& reading) {
  nvmlDevice_t device = nullptr;
  DriverText uuid;
  if (!answered(nvml.by_index(index, &device), reading)) return;
  if (!answered(nvml.uuid(device, uuid.data(), DriverText::capacity), reading)) return;
  reading.texts = {{"uuid", uuid.str()}, {"name", ask_text(nvml.name, device)}};
  if (const auto pci = ask<nvmlPciInfo_t>(nvml.pci, device)) {
    reading.texts["address"] = sysfs_address(static_cast<const char*>(pci->busId));
  }
  unsigned mode = 0;
  unsigned mode_after_reset = 0;
  if (nvml.mig_mode(device, &mode, &mode_after_reset) == NVML_SUCCESS) reading.numbers["mig"] = mode;
  prober.start(gpu_probes(prober.policy(), nvml, device, reading));
}

void start_nvml(const Prober& prober, HealthReading& reading) {
  // It must outlive every thread.
  static const Nvml nvml;
  reading.reason = nvml.problem();
  if (!reading.reason.empty()) {
    reading.state = State::unreadable;
    return;
  }
  unsigned count = 0;
  if (!answered(nvml.count(&count), reading)) return;
  for (unsigned index = 0; index < count; ++index) {
    prober.start({{{.check = "driver", .gpu = index}, "opening it", [&prober, index](HealthReading& identity) {
                     identify(prober, nvml, index, identity);
                   }}});
  }
}

}  // namespace

bool answered(nvmlReturn_t status, HealthReading& reading) {
  if (status == NVML_SUCCESS) return true;
  if (reading.state == State::lost) return false;
  reading.reason = describe(status);
  if (status == NVML_ERROR_NOT_SUPPORTED) {
    reading.state = State::unsupported;
  } else {
    // Sandboxes give an unknown error for queries that they do not pass on.
    reading.state = means_lost(status) && status != NVML_ERROR_UNKNOWN ? State::lost : State::unreadable;
  }
  return false;
}

Probe nvml_probe(const Prober& prober) {
  return {{.check = "nvml"}, "starting NVML", [&prober](HealthReading& reading) { start_nvml(prober, reading); }};
}

}  // namespace gpuvet::machine
