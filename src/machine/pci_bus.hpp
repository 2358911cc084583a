#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::machine {

struct BusGpu {
  std::string address;
  /// The kernel driver that has taken it; empty if none has.
  std::string driver;
  /// Its configuration space reads as all ones, which is the bus's answer when no device replies.
  bool silent = false;
  PcieLink card_link;
  PcieLink upstream_link;
  std::optional<int> numa_node;
};

struct PciBus {
  /// Of every device. A sandbox may show none.
  std::vector<std::string> addresses;
  /// NVIDIA's, by address, without SR-IOV virtual functions.
  std::vector<BusGpu> gpus;

  const BusGpu* find(const std::string& address) const;
  /// False if the bus cannot be seen at all.
  bool lacks(const std::string& address) const;
};

PciBus read_pci_bus(bool is_virtual);

// Each takes a device's folder in sysfs.
/// `kind` is "max" or "current".
PcieLink read_sysfs_link(const fs::path& device, const std::string& kind);
/// The most that both ends of the link above the device can do. The folder must be its real one.
PcieLink best_link(const fs::path& device);
/// As Gpu::upstream_link.
PcieLink slowest_link_above_port(const fs::path& device);
/// As BusGpu::silent. It asks the device.
bool is_silent(const fs::path& device);
/// VGA and 3D controllers. NVIDIA also makes bridges, NVSwitches and the audio functions of its cards.
bool is_nvidia_gpu(const fs::path& device);

/// NVML's "00000000:3B:00.0" or CUDA's "0000:3B:00.0" as sysfs spells it. Empty if the text is no address.
std::string sysfs_address(std::string_view bus_id);

}  // namespace gpuvet::machine
