#include "machine/kernel_driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// access(2) consults the device cgroup as open(2) does, without starting the GPU.
NodeAccess access_to(const std::string& node) {
  if (access(system_path(node).c_str(), R_OK | W_OK) == 0) return NodeAccess::granted;
  return errno == ENOENT ? NodeAccess::absent : NodeAccess::denied;
}

KernelGpu read_gpu(const fs::path& folder) {
  const std::string information = read_value(folder / "information");
  KernelGpu gpu{.address = sysfs_address(folder.filename().string()),
                .excluded = value_of(information, "GPU Excluded") == "Yes"};
  const std::string uuid = value_of(information, "GPU UUID");
  if (uuid.find('?') == std::string::npos) gpu.uuid = uuid;
  if (const auto number = parse_integer(value_of(information, "Device Minor"))) {
    gpu.node = "/dev/nvidia" + std::to_string(*number);
    gpu.access = access_to(gpu.node);
  }
  return gpu;
}

}  // namespace

const KernelGpu* KernelDriver::find(const std::string& address) const {
  const auto found = std::ranges::find(gpus, address, &KernelGpu::address);
  return found == gpus.end() ? nullptr : &*found;
}

KernelDriver read_kernel_driver() {
  const fs::path module_folder = system_path("/sys/module/nvidia");
  const fs::path proc = system_path("/proc/driver/nvidia");
  KernelDriver driver{.loaded = is_present(module_folder) || is_present(proc),
                      .version = read_value(module_folder / "version")};
  for (const std::string& name : names_in(proc / "gpus")) {
    if (!sysfs_address(name).empty()) driver.gpus.push_back(read_gpu(proc / "gpus" / name));
  }
  return driver;
}

}  // namespace gpuvet::machine
