#include "machine/host_facts.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "machine/host_limits.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// Arm has no CPU flag for a hypervisor, so its firmware's word is taken too.
bool is_virtual(const std::string& cpuinfo) {
  if ((value_of(cpuinfo, "flags") + ' ').find(" hypervisor ") != std::string::npos) return true;
  if (is_present(system_path("/sys/hypervisor/type")) || is_present(system_path("/proc/device-tree/hypervisor"))) {
    return true;
  }
  const fs::path dmi = system_path("/sys/class/dmi/id");
  const std::string maker = read_value(dmi / "sys_vendor") + ' ' + read_value(dmi / "product_name");
  // Amazon's bare machines have names like "g5g.metal".
  if (maker.find("metal") != std::string::npos) return false;
  constexpr std::array hypervisors{"QEMU",      "KVM",        "VMware",           "Virtual Machine",
                                   "OpenStack", "Amazon EC2", "Cloud Hypervisor", "Google Compute Engine"};
  return std::ranges::any_of(hypervisors, [&](const char* name) { return maker.find(name) != std::string::npos; });
}

}  // namespace

Host read_host() {
  const std::string cpuinfo = read_value(system_path("/proc/cpuinfo"));
  return {.cpu_model = value_of(cpuinfo, "model name"),
          .usable_cpus = usable_cpus(),
          .usable_memory_bytes = usable_memory_bytes(),
          .is_virtual = is_virtual(cpuinfo)};
}

bool in_container() {
  return is_present(system_path("/.dockerenv")) || is_present(system_path("/run/.containerenv")) ||
         is_present(system_path("/.singularity.d")) || !in_first_pid_namespace();
}

}  // namespace gpuvet::machine
