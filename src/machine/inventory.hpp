#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "machine/vendor.hpp"
#include "protocol/telemetry.hpp"

namespace gpuvet::machine {

// What could not be read is empty, never zero.

struct PcieLink {
  std::optional<int> generation;
  std::optional<int> width;

  bool operator==(const PcieLink&) const = default;
};

/// A GPU, or a MIG slice or AMD compute partition of one, that this process may use.
struct Gpu {
  /// "GPU-..." or "MIG-...", as CUDA_VISIBLE_DEVICES takes it.
  std::string uuid;
  /// The whole GPU's UUID, if this is a MIG slice.
  std::string parent_uuid;
  std::string name;
  std::string serial;
  /// As sysfs spells it: "0000:3b:00.0".
  std::string pci_address;
  /// NVML's index, which is what nvidia-smi shows, or the one that ROCR_VISIBLE_DEVICES takes.
  std::optional<int> index;
  /// 90 for 9.0.
  std::optional<int> compute_capability;
  std::optional<int> sm_count;
  std::optional<double> max_sm_clock_mhz;
  std::optional<double> max_memory_clock_mhz;
  std::optional<int> memory_bus_bits;
  std::optional<std::uint64_t> memory_bytes;
  /// Without the driver's own reservation.
  std::optional<std::uint64_t> used_memory_bytes;
  std::optional<bool> ecc_enabled;
  std::optional<double> power_limit_w;
  std::optional<double> default_power_limit_w;
  /// Before any of our work started.
  std::optional<double> utilization_percent;
  std::vector<GpuProcess> processes;
  /// What the card itself can do.
  PcieLink card_link;
  /// What card and slot can do together, as NVML reports it.
  PcieLink slot_link;
  /// The slowest link further up, between the card's port and the CPU, as it is now. Empty in a virtual machine,
  /// whose bridges are made up.
  PcieLink upstream_link;
  std::optional<int> numa_node;
  std::string vbios = {};
  /// "gfx90a". Only an AMD GPU has one, and it has no compute capability.
  std::string architecture = {};

  /// Its own UUID, or for a slice that of the whole GPU.
  const std::string& card_uuid() const { return parent_uuid.empty() ? uuid : parent_uuid; }
  bool operator==(const Gpu&) const = default;
};

enum class GpuState {
  withheld,   ///< A cgroup, a container or CUDA_VISIBLE_DEVICES keeps it from us.
  vfio,       ///< Set aside for a virtual machine.
  other,      ///< Taken by a driver that is not its vendor's, such as nouveau.
  unclaimed,  ///< On the bus, and no driver has taken it.
  lost,       ///< The driver has, or had, it and cannot reach it.
  unusable,   ///< Ours and alive, but work cannot run on it: MIG is on with no slice, or compute is prohibited.
};

/// A GPU that the machine has and we cannot use.
struct AbsentGpu {
  GpuState state = GpuState::withheld;
  /// Either may be empty, not both.
  std::string pci_address;
  std::string uuid;
  /// The evidence, as a clause: "it is bound to vfio-pci".
  std::string detail;

  bool operator==(const AbsentGpu&) const = default;
};

struct Driver {
  /// Any trace of it: the kernel module, its /proc folder or NVML's library.
  bool installed = false;
  std::string version;
  /// 13000 for 13.0.
  std::optional<int> cuda_version;
  /// Why NVML or CUDA could not be used; empty if it could. ROCm's is the second.
  std::string nvml_problem;
  std::string cuda_problem;
  /// That problem is that the driver's CUDA library cannot be loaded.
  bool lacks_cuda_library = false;
  Vendor vendor = Vendor::nvidia;

  bool operator==(const Driver&) const = default;
};

struct Host {
  std::string cpu_model;
  /// What the affinity mask and the cgroup allow.
  int usable_cpus = 1;
  std::optional<std::uint64_t> usable_memory_bytes;
  bool is_virtual = false;
  /// As `uname -r` gives it.
  std::string kernel = {};

  bool operator==(const Host&) const = default;
};

/// An InfiniBand or RoCE adapter, and one of its ports.
struct Adapter {
  /// "mlx5_0".
  std::string name;
  int port = 1;
  /// Otherwise it is RoCE, and may be only for management or storage.
  bool is_infiniband = true;
  /// Its board_id.
  std::string model = {};
  std::optional<double> rate_gbit = {};
  std::string pci_address = {};
  /// As it is now, and what the card itself can do.
  PcieLink link = {};
  PcieLink card_link = {};
  std::optional<int> numa_node = {};

  bool operator==(const Adapter&) const = default;
};

struct Inventory {
  std::string node;
  Host host;
  Driver driver;
  /// In CUDA's order, so that position i is what a job sees as device i.
  std::vector<Gpu> gpus;
  std::vector<AbsentGpu> absent;
  /// Empty once the survey is whole. Until then, the step under way, so that a survey that hangs or crashes says
  /// where: "reading GPU 3 (0000:3b:00.0) through NVML".
  std::string unfinished;
  /// Versions, by soname.
  std::map<std::string, std::string> libraries = {};
  /// Those with an active port, each with the first such. InfiniBand ones come first.
  std::vector<Adapter> adapters = {};

  bool is_amd() const { return driver.vendor == Vendor::amd; }
  const Gpu* find_gpu(const std::string& uuid) const;
  bool operator==(const Inventory&) const = default;
};

Json to_json(const Inventory& inventory);
/// Throws InputError.
Inventory inventory_from_json(const Json& document);

}  // namespace gpuvet::machine
