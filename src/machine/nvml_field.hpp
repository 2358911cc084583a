#pragma once

#include <optional>

#include "base/units.hpp"
#include "machine/nvml.hpp"

namespace gpuvet::machine {

/// One of NVML's unsigned NVML_FI_ values.
inline std::optional<unsigned> unsigned_field(const Nvml& nvml, nvmlDevice_t device, unsigned id) {
  nvmlFieldValue_t field{};
  field.fieldId = id;
  if (nvml.fields(device, 1, &field) != NVML_SUCCESS || field.nvmlReturn != NVML_SUCCESS ||
      field.valueType != NVML_VALUE_TYPE_UNSIGNED_INT) {
    return std::nullopt;
  }
  return field.value.uiVal;
}

/// What the plain query is a mean over since Ampere, which is longer than many of our measurements.
inline constexpr Seconds plain_power_averaging{1};

inline std::optional<unsigned> milliwatts_now(const Nvml& nvml, nvmlDevice_t device) {
  const auto instant = unsigned_field(nvml, device, NVML_FI_DEV_POWER_INSTANT);
  return instant ? instant : ask<unsigned>(nvml.power, device);
}

/// Only on a driver too old to tell them apart does the used memory include the driver's own reservation.
inline nvmlReturn_t read_memory(const Nvml& nvml, nvmlDevice_t device, nvmlMemory_t& memory) {
  nvmlMemory_v2_t newer{.version = nvmlMemory_v2};
  if (nvml.memory_v2(device, &newer) != NVML_SUCCESS) return nvml.memory_v1(device, &memory);
  memory = {.total = newer.total, .free = newer.free, .used = newer.used};
  return NVML_SUCCESS;
}

}  // namespace gpuvet::machine
