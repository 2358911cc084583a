#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/cuda_devices.hpp"
#include "machine/kernel_driver.hpp"
#include "machine/nvml_device.hpp"
#include "machine/pci_bus.hpp"

namespace gpuvet::machine {

/// What each source says about the GPUs. They can disagree, and what that means is decided from this alone.
struct Evidence {
  bool in_container = false;
  /// CUDA_VISIBLE_DEVICES.
  std::optional<std::string> visible_devices;
  PciBus bus;
  KernelDriver kernel;
  bool nvml_loaded = false;
  std::string nvml_problem;
  std::vector<NvmlDevice> nvml;
  CudaView cuda;

  /// The addresses of the GPUs that the NVIDIA driver has taken, sorted, which is NVML's order too.
  std::vector<std::string> driver_addresses() const;
  /// Finds addresses for the devices that NVML gave none for, where the kernel's lists leave no doubt.
  void locate_nvml_devices();
};

}  // namespace gpuvet::machine
