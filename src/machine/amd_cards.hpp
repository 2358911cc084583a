#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "machine/amd_nodes.hpp"

namespace gpuvet::machine {

/// In rising order of how surely it is there to compute.
enum class AmdKind { integrated, radeon, instinct };

/// One of AMD's GPUs on the PCI bus.
struct AmdCard {
  AmdKind kind = AmdKind::radeon;
  std::string address = {};
  /// Its real folder in sysfs, and that of its sensors, if it has any.
  fs::path folder = {};
  fs::path hwmon = {};
  /// The folder with its link to the slot. Most cards have a PCIe switch of their own, and the link that the GPU
  /// itself shows is the one inside the card, which is always at its best.
  fs::path edge = {};
  /// The kernel driver that has taken it; empty if none has.
  std::string driver = {};
  std::string name = {};
  /// ROCm's where that is unique, and else made from the address. Empty without `nodes`.
  std::string uuid = {};
  /// Then each node is a part of it, with a UUID of its own.
  bool is_partitioned = false;
  /// Those that this process may open.
  std::vector<AmdNode> nodes = {};
};

/// By address. Only those of the highest kind that the machine has, so that the GPU behind a screen is not judged
/// beside the accelerators. A Radeon counts only if amdgpu has taken it.
std::vector<AmdCard> amd_cards();
/// The same without their nodes. It asks no device, and so cannot hang.
std::vector<AmdCard> amd_cards_on_bus();

struct AmdGpu {
  AmdCard card;
  AmdNode node;
};

/// Those that the visibility variables select, in HIP's order.
std::vector<AmdGpu> visible_amd_gpus();

/// amdgpu's own, or the kernel's release if it came with the kernel. Empty if it is not loaded.
std::string amdgpu_version();

}  // namespace gpuvet::machine
