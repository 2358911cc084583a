// The functions of the fake NVML that tell of a GPU's errors and links.

#include <string>

#include "fake_nvml.hpp"

using namespace fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

Status nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t span,
                                   unsigned long long* count) {
  const std::string kind = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "ecc_corrected" : "ecc_uncorrected";
  return on_device(__func__, device, [&](const Json& gpu) {
    const Json counts = gpu.at("ecc_enabled").get<bool>() ? gpu : Json::object();
    *count = counts.at(kind + (span == NVML_VOLATILE_ECC ? "_volatile" : "_aggregate"));
  });
}

Status nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_v1_t* status) {
  if (status->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return on_device(__func__, device, [&](const Json& gpu) {
    status->bThresholdExceeded = gpu.at("sram_threshold_exceeded").get<bool>() ? 1 : 0;
  });
}

Status nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* correctable, unsigned* uncorrectable, unsigned* pending,
                                 unsigned* failed) {
  return on_device(__func__, device, [&](const Json& gpu) {
    *correctable = gpu.at("remapped_correctable");
    *uncorrectable = gpu.at("remapped_uncorrectable");
    *pending = gpu.at("remap_pending").get<bool>() ? 1 : 0;
    *failed = gpu.at("remap_failed").get<bool>() ? 1 : 0;
  });
}

Status nvmlDeviceGetRetiredPages(nvmlDevice_t device, nvmlPageRetirementCause_t cause, unsigned* count,
                                 unsigned long long* /*addresses*/) {
  const unsigned room = *count;
  const bool double_bit = cause == NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR;
  const Status status = field(__func__, device, double_bit ? "retired_double_bit" : "retired_single_bit", count);
  return status == NVML_SUCCESS && room < *count ? NVML_ERROR_INSUFFICIENT_SIZE : status;
}

Status nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t* pending) {
  return on_device(__func__, device, [&](const Json& gpu) {
    *pending = gpu.at("retirement_pending").get<bool>() ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  });
}

Status nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned* count) {
  return field(__func__, device, "pcie_replays", count);
}

Status nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* state) {
  if (link >= NVML_NVLINK_MAX_LINKS) return NVML_ERROR_INVALID_ARGUMENT;
  return on_device(__func__, device, [&](const Json& gpu) {
    *state = gpu.at("nvlinks").at(link).get<bool>() ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  });
}

Status nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* fabric) {
  // As a driver of the 550 series, which knows no later version. The versions begin alike.
  if (fabric->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return on_device(__func__, device, [&](const Json& gpu) {
    fabric->state = gpu.at("fabric_state");
    fabric->status = static_cast<Status>(gpu.at("fabric_status").get<int>());
    fabric->healthMask = gpu.at("fabric_health_mask");
  });
}

Status nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* fabric) {
  return on_device(__func__, device, [&](const Json& gpu) {
    fabric->state = gpu.at("fabric_state");
    fabric->status = static_cast<Status>(gpu.at("fabric_status").get<int>());
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
