#include "machine/evidence.hpp"

#include <algorithm>
#include <set>

namespace gpuvet::machine {

std::vector<std::string> Evidence::driver_addresses() const {
  std::set<std::string> addresses;
  for (const BusGpu& gpu : bus.gpus) {
    if (gpu.driver == "nvidia") addresses.insert(gpu.address);
  }
  for (const KernelGpu& gpu : kernel.gpus) {
    if (gpu.excluded) {
      addresses.erase(gpu.address);
    } else {
      addresses.insert(gpu.address);
    }
  }
  return {addresses.begin(), addresses.end()};
}

void Evidence::locate_nvml_devices() {
  std::vector<std::string> spare = driver_addresses();
  std::vector<Gpu*> unlocated;
  for (NvmlDevice& device : nvml) {
    Gpu& gpu = device.gpu;
    if (gpu.pci_address.empty() && !gpu.uuid.empty()) {
      const auto known = std::ranges::find(kernel.gpus, gpu.uuid, &KernelGpu::uuid);
      if (known != kernel.gpus.end()) gpu.pci_address = known->address;
    }
    if (gpu.pci_address.empty()) unlocated.push_back(&gpu);
    std::erase(spare, gpu.pci_address);
  }
  // In a container, NVML counts only the GPUs whose device nodes are there.
  if (spare.size() > unlocated.size()) {
    std::erase_if(spare, [&](const std::string& address) {
      const KernelGpu* gpu = kernel.find(address);
      return gpu == nullptr || gpu->access != NodeAccess::granted;
    });
  }
  if (spare.size() == unlocated.size()) {
    for (std::size_t i = 0; i < spare.size(); ++i) unlocated[i]->pci_address = spare[i];
  }
  for (NvmlDevice& device : nvml) {
    const KernelGpu* known = kernel.find(device.gpu.pci_address);
    if (device.gpu.uuid.empty() && known != nullptr) device.gpu.uuid = known->uuid;
    for (Gpu& slice : device.slices) slice.pci_address = device.gpu.pci_address;
  }
}

}  // namespace gpuvet::machine
