#pragma once

#include <string>
#include <vector>

namespace gpuvet::machine {

enum class NodeAccess { unknown, granted, denied, absent };

/// A GPU as /proc/driver/nvidia/gpus has it. NVIDIA's container runtime leaves only the container's own there.
struct KernelGpu {
  std::string address;
  /// Empty until the driver has started the GPU.
  std::string uuid;
  /// "/dev/nvidia3"; empty if unknown.
  std::string node;
  NodeAccess access = NodeAccess::unknown;
  /// The module was told to leave it alone.
  bool excluded = false;
};

/// What NVIDIA's kernel module shows of itself without being called.
struct KernelDriver {
  bool loaded = false;
  std::string version;
  std::vector<KernelGpu> gpus;

  const KernelGpu* find(const std::string& address) const;
};

KernelDriver read_kernel_driver();

}  // namespace gpuvet::machine
