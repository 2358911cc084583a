#include "machine/vendor.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/names.hpp"
#include "machine/amd_cards.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {

std::optional<Vendor> named_vendor() {
  constexpr std::array<std::string_view, 2> names{"nvidia", "amd"};
  const std::string name = environment_variable("GPUVET_VENDOR").value_or("");
  return name.empty() ? std::nullopt : std::optional(value_named<Vendor>(name, names, "GPUVET_VENDOR"));
}

Vendor gpu_vendor() {
  if (const auto named = named_vendor()) return *named;
  // This spares most machines a walk over hundreds of PCI devices.
  if (!names_in(system_path("/proc/driver/nvidia/gpus")).empty()) return Vendor::nvidia;
  const std::vector<AmdCard> cards = amd_cards_on_bus();
  if (cards.empty() || cards.front().kind == AmdKind::integrated) return Vendor::nvidia;
  // A machine whose NVIDIA GPUs have left the bus must not pass on the card that drives its screen.
  if (cards.front().kind == AmdKind::radeon && is_present(system_path("/sys/module/nvidia"))) return Vendor::nvidia;
  const fs::path devices = system_path("/sys/bus/pci/devices");
  const auto is_nvidias = [&](const std::string& address) { return is_nvidia_gpu(devices / address); };
  return std::ranges::any_of(names_in(devices), is_nvidias) ? Vendor::nvidia : Vendor::amd;
}

}  // namespace gpuvet::machine
