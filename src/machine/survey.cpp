#include "machine/survey.hpp"

#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>

#include <algorithm>

#include "base/environment.hpp"
#include "machine/absence.hpp"
#include "machine/adapters.hpp"
#include "machine/amd_survey.hpp"
#include "machine/evidence.hpp"
#include "machine/grant.hpp"
#include "machine/host_facts.hpp"
#include "machine/nvml.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// A healthy adapter answers in milliseconds. One that hangs must not hide the GPUs, and the passive checks name it.
constexpr Seconds adapter_patience{0.5};

using Announce = std::function<void(const std::string&)>;

std::string reading_step(unsigned index, const std::string& address) {
  return fmt::format("reading GPU {}{} through NVML", index, address.empty() ? "" : " (" + address + ")");
}

/// Gives the reason if NVML turns out to be of no use.
std::string read_nvml_devices(const Nvml& nvml, Evidence& evidence, const Announce& announce) {
  unsigned count = 0;
  if (const auto status = nvml.count(&count); status != NVML_SUCCESS)
    return "cannot count the GPUs: " + describe(status);
  // A sick GPU can hang before NVML has said where it is.
  std::vector<std::string> expected = evidence.driver_addresses();
  if (expected.size() != count) expected.assign(count, "");
  for (unsigned index = 0; index < count; ++index) {
    announce(reading_step(index, expected[index]));
    evidence.nvml.push_back(read_nvml_device(nvml, index, [&](const std::string& address) {
      if (address != expected[index]) announce(reading_step(index, address));
    }));
  }
  const auto unsupported = [](const NvmlDevice& device) { return device.answer == NvmlDevice::Answer::unsupported; };
  if (count == 0 || !std::ranges::all_of(evidence.nvml, unsupported)) return {};
  const std::string reason = evidence.nvml.front().reason;
  evidence.nvml.clear();
  return "cannot identify the GPUs: " + reason;
}

/// Finding no device is right if none is selected, and MIG with no slice can make CUDA hide the other GPUs too.
std::string cuda_problem(const Evidence& evidence, const Grant& grant) {
  const auto sliceless = [](const NvmlDevice& device) { return device.mig_enabled && device.slices.empty(); };
  const bool hidden_by_mig = !grant.faulty.empty() && std::ranges::any_of(evidence.nvml, sliceless);
  if (evidence.cuda.problem.empty() && evidence.cuda.devices.empty() && !grant.gpus.empty() && !hidden_by_mig) {
    return fmt::format("CUDA finds no GPU, although NVML finds {}", grant.gpus.size());
  }
  return evidence.cuda.problem;
}

}  // namespace

void survey(const std::function<void(const Inventory&)>& report, bool starts_cuda) {
  Inventory inventory{.node = host_name()};
  Driver& driver = inventory.driver;
  Evidence evidence{.visible_devices = environment_variable("CUDA_VISIBLE_DEVICES")};
  const Announce announce = [&](const std::string& step) {
    inventory.gpus = granted_gpus(evidence).gpus;
    inventory.unfinished = step;
    report(inventory);
  };

  announce("reading the host and the driver's files in /proc");
  inventory.host = read_host();
  inventory.host.kernel = read_value(system_path("/proc/sys/kernel/osrelease"));
  inventory.libraries[LIBC_SO] = gnu_get_libc_version();
  evidence.in_container = in_container();
  evidence.kernel = read_kernel_driver();
  driver.installed = evidence.kernel.loaded;
  driver.version = evidence.kernel.version;

  announce("reading the PCI bus");
  evidence.bus = read_pci_bus(inventory.host.is_virtual);
  inventory.adapters = active_adapters(adapter_patience);
  if (gpu_vendor() == Vendor::amd) return survey_amd_gpus(inventory, report);

  announce("starting NVML");
  // It lives to the end, or a driver without persistence mode would stop the GPUs and start them again for CUDA.
  const Nvml nvml;
  evidence.nvml_loaded = nvml.library.is_loaded();
  driver.installed = driver.installed || evidence.nvml_loaded;
  evidence.nvml_problem = nvml.problem();
  if (evidence.nvml_problem.empty()) {
    if (const std::string version = ask_text(nvml.driver_version); !version.empty()) driver.version = version;
    driver.cuda_version = unless_zero(ask<int>(nvml.cuda_version));
    evidence.nvml_problem = read_nvml_devices(nvml, evidence, announce);
  }
  driver.nvml_problem = evidence.nvml_problem;

  // Starting the driver has made the device nodes, and filled in the UUIDs in /proc.
  announce("reading the driver's files in /proc");
  evidence.kernel = read_kernel_driver();
  evidence.locate_nvml_devices();
  if (evidence.nvml_problem.empty()) inventory.absent = absent_gpus(evidence, granted_gpus(evidence));

  evidence.cuda = starts_cuda ? read_cuda_devices(announce) : CudaView{.problem = "CUDA was not started"};
  const Grant grant = granted_gpus(evidence);
  inventory.absent = absent_gpus(evidence, grant);
  std::ranges::copy(unjudged_instincts(), std::back_inserter(inventory.absent));
  driver.installed = driver.installed || !evidence.cuda.devices.empty();
  if (evidence.cuda.version) driver.cuda_version = evidence.cuda.version;
  driver.cuda_problem = cuda_problem(evidence, grant);
  driver.lacks_cuda_library = starts_cuda && !evidence.cuda.library_loaded;
  announce("");
}

}  // namespace gpuvet::machine
