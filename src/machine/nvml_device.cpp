#include "machine/nvml_device.hpp"

#include <cmath>
#include <utility>

#include "base/units.hpp"
#include "machine/gpu_processes.hpp"
#include "machine/nvml.hpp"
#include "machine/pci_bus.hpp"

namespace gpuvet::machine {
namespace {

using Answer = NvmlDevice::Answer;

/// NVML counts FP32 cores, not SMs. The CUDA programming guide gives the cores of an SM for each capability.
std::optional<int> sms_from_cores(std::optional<unsigned> cores, std::optional<int> capability) {
  constexpr int oldest_known = 50;
  constexpr int newest_known = 129;
  if (!cores || !capability || *capability < oldest_known || *capability > newest_known) return std::nullopt;
  const bool narrow = *capability == 60 || (*capability >= 70 && *capability <= 80);
  return static_cast<int>(*cores) / (narrow ? 64 : 128);
}

std::optional<int> read_capability(const Nvml& nvml, nvmlDevice_t device) {
  int first = 0;
  int second = 0;
  if (nvml.capability(device, &first, &second) != NVML_SUCCESS) return std::nullopt;
  return first * 10 + second;
}

void read_usage(const Nvml& nvml, nvmlDevice_t device, Gpu& gpu) {
  nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
  if (nvml.memory_v2(device, &memory) == NVML_SUCCESS) {
    gpu.memory_bytes = memory.total;
    gpu.used_memory_bytes = memory.used;
  } else if (const auto older = ask<nvmlMemory_t>(nvml.memory_v1, device)) {
    // Its used memory includes the driver's reservation, which would pass for someone's work.
    gpu.memory_bytes = older->total;
  }
  if (const auto busy = ask<nvmlUtilization_t>(nvml.utilization, device)) gpu.utilization_percent = busy->gpu;
  gpu.processes = compute_processes(nvml, device).value_or(std::vector<GpuProcess>{});
}

void read_card(const Nvml& nvml, nvmlDevice_t device, Gpu& gpu) {
  const auto positive = [&](const auto& query, auto... arguments) {
    return unless_zero(ask<unsigned>(query, device, arguments...));
  };
  gpu.name = ask_text(nvml.name, device);
  gpu.serial = ask_text(nvml.serial, device);
  gpu.vbios = ask_text(Nvml::Query<char*, unsigned>{nvml.library, {"nvmlDeviceGetVbiosVersion"}}, device);
  gpu.compute_capability = read_capability(nvml, device);
  gpu.sm_count = sms_from_cores(positive(nvml.cores), gpu.compute_capability);
  gpu.max_sm_clock_mhz = positive(nvml.max_clock, NVML_CLOCK_SM);
  gpu.max_memory_clock_mhz = positive(nvml.max_clock, NVML_CLOCK_MEM);
  gpu.memory_bus_bits = positive(nvml.bus_width);
  gpu.power_limit_w = watts(positive(nvml.power_limit));
  gpu.default_power_limit_w = watts(positive(nvml.default_power_limit));
  gpu.card_link.generation = positive(nvml.card_generation);
  gpu.slot_link = {.generation = positive(nvml.slot_generation), .width = positive(nvml.slot_width)};
  nvmlEnableState_t ecc{};
  nvmlEnableState_t ecc_after_reboot{};
  if (nvml.ecc_mode(device, &ecc, &ecc_after_reboot) == NVML_SUCCESS) gpu.ecc_enabled = ecc == NVML_FEATURE_ENABLED;
}

/// MIG deals out memory in eighths, each with its part of the bus, and NVML tells only the bytes.
std::optional<int> slice_bus_bits(const Gpu& card, std::optional<std::uint64_t> slice_bytes) {
  constexpr int parts = 8;
  if (!card.memory_bus_bits || !slice_bytes || card.memory_bytes.value_or(0) == 0) return std::nullopt;
  const double share = static_cast<double>(*slice_bytes) / static_cast<double>(card.memory_bytes.value_or(0));
  return unless_zero<int>(*card.memory_bus_bits * static_cast<int>(std::lround(share * parts)) / parts);
}

Gpu read_slice(const Nvml& nvml, nvmlDevice_t device, const Gpu& card) {
  Gpu slice = as_slice_of(card);
  slice.uuid = ask_text(nvml.uuid, device);
  if (std::string name = ask_text(nvml.name, device); !name.empty()) slice.name = std::move(name);
  if (const auto attributes = ask<nvmlDeviceAttributes_t>(nvml.slice_attributes, device)) {
    slice.sm_count = attributes->multiprocessorCount;
    slice.memory_bytes = attributes->memorySizeMB * static_cast<std::uint64_t>(mib);
  }
  read_usage(nvml, device, slice);
  slice.memory_bus_bits = slice_bus_bits(card, slice.memory_bytes);
  return slice;
}

void read_slices(const Nvml& nvml, nvmlDevice_t handle, NvmlDevice& device) {
  unsigned mode = 0;
  unsigned mode_after_reset = 0;
  if (nvml.mig_mode(handle, &mode, &mode_after_reset) != NVML_SUCCESS || mode != NVML_DEVICE_MIG_ENABLE) return;
  device.mig_enabled = true;
  for (nvmlDevice_t slice_handle : nvml.slices_of(handle)) {
    Gpu slice = read_slice(nvml, slice_handle, device.gpu);
    if (!slice.uuid.empty()) device.slices.push_back(std::move(slice));
  }
}

NvmlDevice unanswered(NvmlDevice device, nvmlReturn_t status) {
  if (status == NVML_ERROR_NO_PERMISSION || status == NVML_ERROR_OPERATING_SYSTEM) {
    device.answer = Answer::refused;
  } else {
    device.answer = means_lost(status) ? Answer::lost : Answer::unsupported;
  }
  device.reason = describe(status);
  return device;
}

}  // namespace

Gpu as_slice_of(Gpu card) {
  card.parent_uuid = std::exchange(card.uuid, {});
  card.sm_count.reset();
  card.memory_bus_bits.reset();
  card.memory_bytes.reset();
  card.used_memory_bytes.reset();
  card.utilization_percent.reset();
  card.processes.clear();
  return card;
}

NvmlDevice read_nvml_device(const Nvml& nvml, unsigned index, const std::function<void(const std::string&)>& located) {
  NvmlDevice device;
  device.gpu.index = index;
  nvmlDevice_t handle = nullptr;
  if (const auto status = nvml.by_index(index, &handle); status != NVML_SUCCESS) return unanswered(device, status);
  if (const auto pci = ask<nvmlPciInfo_t>(nvml.pci, handle)) {
    device.gpu.pci_address = sysfs_address(static_cast<const char*>(pci->busId));
    located(device.gpu.pci_address);
  }
  DriverText uuid;
  if (const auto status = nvml.uuid(handle, uuid.data(), DriverText::capacity); status != NVML_SUCCESS) {
    return unanswered(device, status);
  }
  device.gpu.uuid = uuid.str();

  read_usage(nvml, handle, device.gpu);
  read_card(nvml, handle, device.gpu);
  device.compute_prohibited = ask<nvmlComputeMode_t>(nvml.compute_mode, handle) == NVML_COMPUTEMODE_PROHIBITED;
  read_slices(nvml, handle, device);

  // NVML remembers a GPU's fixed facts after losing it, so end with questions that only a live one can answer. An
  // unknown error does not count here, as sandboxes give it for queries that they do not pass on.
  unsigned reading = 0;
  for (const auto status :
       {nvml.temperature(handle, NVML_TEMPERATURE_GPU, &reading), nvml.clock(handle, NVML_CLOCK_SM, &reading)}) {
    if (means_lost(status) && status != NVML_ERROR_UNKNOWN) return unanswered(device, status);
  }
  return device;
}

}  // namespace gpuvet::machine
