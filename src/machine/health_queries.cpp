#include <fmt/format.h>

#include <array>
#include <thread>

#include "base/units.hpp"
#include "machine/health_nvml.hpp"

namespace gpuvet::machine {
namespace {

using State = HealthReading::State;

/// nvml.h warns that a hardware slowdown is also shown while clocks change, so only one that lasts is believed.
constexpr int slowdown_looks = 3;
constexpr Seconds between_slowdown_looks{0.03};

struct LinkField {
  unsigned id;
  const char* counter;
};

/// Blackwell has only the last two.
constexpr std::array link_fields{LinkField{NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "crc"},
                                 LinkField{NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "replay"},
                                 LinkField{NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "recovery"},
                                 LinkField{NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS, "retrained"},
                                 LinkField{NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS, "lost"}};
/// Older cards and drivers count over all links.
constexpr std::array total_fields{LinkField{NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, "crc"},
                                  LinkField{NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL, "data_crc"},
                                  LinkField{NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, "replay"},
                                  LinkField{NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, "recovery"}};

std::uint64_t count_in(const nvmlFieldValue_t& field) {
  const bool is_narrow = field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT;
  return is_narrow ? field.value.uiVal : field.value.ullVal;
}

void read_retired_pages(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  for (const auto cause :
       {NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR}) {
    unsigned count = 0;
    unsigned long long no_room = 0;
    const auto status = nvml.retired_pages(device, cause, &count, &no_room);
    if (status != NVML_ERROR_INSUFFICIENT_SIZE && !answered(status, reading)) return;
    reading.numbers["retired_pages"] += count;
  }
  nvmlEnableState_t pending{};
  if (answered(nvml.retirement_pending(device, &pending), reading)) reading.numbers["pending"] = pending;
}

}  // namespace

void read_ecc(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  unsigned long long count = 0;
  const auto status = nvml.ecc_errors(device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &count);
  if (!answered(status, reading)) {
    nvmlEnableState_t mode{};
    nvmlEnableState_t mode_after_reboot{};
    if (reading.state == State::unsupported && nvml.ecc_mode(device, &mode, &mode_after_reboot) == NVML_SUCCESS &&
        mode == NVML_FEATURE_DISABLED) {
      reading.reason = "ECC is turned off";
    }
    return;
  }
  reading.numbers["uncorrected"] = static_cast<double>(count);
  reading.counters["volatile"] = count;
  // This one survives the unloading of the driver, which without persistence mode follows every job.
  if (nvml.ecc_errors(device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_AGGREGATE_ECC, &count) == NVML_SUCCESS) {
    reading.counters["aggregate"] = count;
  }
}

void read_sram(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  nvmlEccSramErrorStatus_v1_t sram{.version = nvmlEccSramErrorStatus_v1};
  if (answered(nvml.sram_status(device, &sram), reading)) reading.numbers["exceeded"] = sram.bThresholdExceeded;
}

void read_remap(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  const auto status = nvml.remapped_rows(device, &correctable, &uncorrectable, &pending, &failed);
  if (status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_FUNCTION_NOT_FOUND) {
    read_retired_pages(nvml, device, reading);
  } else if (answered(status, reading)) {
    reading.numbers = {
        {"correctable", correctable}, {"uncorrectable", uncorrectable}, {"pending", pending}, {"failed", failed}};
  }
}

void read_recovery(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  nvmlFieldValue_t field{.fieldId = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION};
  if (answered(nvml.fields(device, 1, &field), reading) && answered(field.nvmlReturn, reading)) {
    reading.numbers["action"] = static_cast<double>(count_in(field));
  }
}

void read_clocks(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  using namespace clock_event;
  constexpr std::uint64_t by_hardware = hardware_slowdown | hardware_thermal | power_brake;
  unsigned long long lasting = 0;
  if (!answered(nvml.clock_events(device, &lasting), reading)) return;
  for (int look = 1; look < slowdown_looks && (lasting & (by_hardware | software_thermal)) != 0; ++look) {
    std::this_thread::sleep_for(between_slowdown_looks);
    lasting &= ask<unsigned long long>(nvml.clock_events, device).value_or(lasting);
  }
  reading.numbers["events"] = static_cast<double>(lasting);
  if ((lasting & by_hardware) != 0) reading.sightings.insert("slowdown");
  if ((lasting & hardware_thermal) != 0) reading.sightings.insert("thermal");
  if ((lasting & power_brake) != 0) reading.sightings.insert("power_brake");
}

void read_pcie_link(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  unsigned width = 0;
  unsigned max_width = 0;
  if (!answered(nvml.link_width(device, &width), reading)) return;
  if (!answered(nvml.slot_width(device, &max_width), reading)) return;
  // Virtual GPUs answer zero.
  if (!answered(width == 0 || max_width == 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS, reading)) return;
  reading.numbers = {{"width", width}, {"max_width", max_width}};
}

void read_pcie_replays(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  unsigned count = 0;
  if (answered(nvml.pcie_replays(device, &count), reading)) reading.counters["replays"] = count;
}

void read_nvlink(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  reading.numbers = {{"links", 0}, {"up", 0}};
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
    nvmlEnableState_t state{};
    const auto status = nvml.nvlink_state(device, link, &state);
    // Either means that the card has no such link, and the numbers of those that it has can have gaps.
    if (status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_INVALID_ARGUMENT) continue;
    if (!answered(status, reading)) return;
    ++reading.numbers["links"];
    if (state == NVML_FEATURE_ENABLED) {
      ++reading.numbers["up"];
    } else {
      std::string& down = reading.texts["down"];
      down += fmt::format("{}{}", down.empty() ? "" : ", ", link);
    }
  }
  if (reading.numbers["links"] == 0) answered(NVML_ERROR_NOT_SUPPORTED, reading);
}

void read_nvlink_errors(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  std::vector<nvmlFieldValue_t> fields;
  std::vector<std::string> names;
  const auto ask_all = [&] {
    if (!answered(nvml.fields(device, static_cast<int>(fields.size()), fields.data()), reading)) return;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].nvmlReturn == NVML_SUCCESS) reading.counters[names[i]] = count_in(fields[i]);
    }
    fields.clear();
    names.clear();
  };
  for (const LinkField& field : link_fields) {
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
      fields.push_back({.fieldId = field.id, .scopeId = link});
      names.push_back(fmt::format("{}/{}", field.counter, link));
    }
  }
  ask_all();
  if (!reading.is_read() || !reading.counters.empty()) return;
  for (const LinkField& field : total_fields) {
    fields.push_back({.fieldId = field.id});
    names.emplace_back(field.counter);
  }
  ask_all();
  if (reading.is_read() && reading.counters.empty()) answered(NVML_ERROR_NOT_SUPPORTED, reading);
}

void read_fabric(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading) {
  nvmlGpuFabricInfo_v2_t fabric{.version = nvmlGpuFabricInfo_v2};
  auto status = nvml.fabric_v2(device, &fabric);
  if (status == NVML_ERROR_FUNCTION_NOT_FOUND || status == NVML_ERROR_ARGUMENT_VERSION_MISMATCH) {
    nvmlGpuFabricInfo_t older{};
    status = nvml.fabric_v1(device, &older);
    fabric = {.status = older.status, .state = older.state};
  }
  if (!answered(status, reading)) return;
  const bool completed = fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED;
  if (fabric.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED || (completed && fabric.status == NVML_ERROR_NOT_SUPPORTED)) {
    reading.state = State::unsupported;
    reading.reason = "it reports no NVSwitch fabric";
    return;
  }
  reading.numbers = {{"completed", completed},
                     {"degraded", NVML_GPU_FABRIC_HEALTH_TEST(fabric.healthMask, _DEGRADED_BW, _TRUE)},
                     {"route_unhealthy", NVML_GPU_FABRIC_HEALTH_TEST(fabric.healthMask, _ROUTE_UNHEALTHY, _TRUE)}};
  if (completed && fabric.status != NVML_SUCCESS) reading.texts["error"] = describe(fabric.status);
}

}  // namespace gpuvet::machine
