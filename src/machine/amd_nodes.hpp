#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/telemetry.hpp"

// What amdgpu's compute side, KFD, shows in /sys/class/kfd. None of it asks a device.
namespace gpuvet::machine {

/// ROCm's run-time applies the first, and HIP the second to what is left, or the third if the second is not set.
inline constexpr std::array amd_visibility_variables{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                     "CUDA_VISIBLE_DEVICES"};

/// What ROCm takes for one GPU: a card, a die of an MI250, or a compute partition.
struct AmdNode {
  /// As ROCR_VISIBLE_DEVICES counts.
  int index = 0;
  /// HIP's number for it in this process; none if the variables leave it out.
  std::optional<int> ordinal = {};
  /// ROCm's, "GPU-" and 16 digits, which not every card has. Within an AmdCard it is unique, and never empty.
  std::string uuid = {};
  std::string pci_address = {};
  /// KFD's own number for it.
  std::string gpu_id = {};
  /// "gfx90a".
  std::string architecture = {};
  /// The same for GPUs that XGMI joins; empty for none.
  std::string hive = {};
  std::optional<int> compute_units = {};
  std::optional<double> max_clock_mhz = {};
  std::optional<std::uint64_t> memory_bytes = {};
};

/// Those that this process may open, in ROCm's order.
std::vector<AmdNode> read_amd_nodes();

/// Why a device file such as "/dev/kfd" cannot be opened, as a clause; empty if it can.
std::string why_closed(const std::string& device_file);

/// Those that hold memory on it. None if they cannot be listed.
std::optional<std::vector<GpuProcess>> amd_processes(const AmdNode& node);

}  // namespace gpuvet::machine
