// The functions of the fake NVML that only the monitor calls.

#include <chrono>
#include <span>
#include <string>

#include "fake_nvml.hpp"

using namespace fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct nvmlGpmSample_st {
  nvmlDevice_t device = nullptr;
  std::chrono::steady_clock::time_point taken;
};

extern "C" {

/// "energy_mj" if the GPU has that key, and otherwise what its power adds up to.
Status nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* millijoules) {
  return on_device(__func__, device, [&](const Json& gpu) {
    const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
    *millijoules = static_cast<unsigned long long>(
        gpu.contains("energy_mj") ? gpu.at("energy_mj").get<double>() : gpu.at("power_w").get<double>() * now.count());
  });
}

Status nvmlDeviceGetRowRemapperHistogram(nvmlDevice_t device, nvmlRowRemapperHistogramValues_t* banks) {
  return on_device(__func__, device, [&](const Json& gpu) {
    const Json& counts = gpu.at("spare_rows");
    *banks = {counts.at(0), counts.at(1), counts.at(2), counts.at(3), counts.at(4)};
  });
}

/// "gpm" maps NVML's number of a metric to its value.
Status nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* support) {
  if (support->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return on_device(__func__, device,
                   [&](const Json& gpu) { support->isSupportedDevice = gpu.value("gpm", Json()).is_object() ? 1 : 0; });
}

Status nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  return on_machine(__func__, [&](const Json& /*machine*/) {
    *sample = new nvmlGpmSample_st;
    return NVML_SUCCESS;
  });
}

Status nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return NVML_SUCCESS;
}

Status nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  return on_device(__func__, device, [&](const Json&) { *sample = {device, std::chrono::steady_clock::now()}; });
}

Status nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  if (request->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  nvmlDevice_t device = request->sample1->device;
  if (device == nullptr || device != request->sample2->device) return NVML_ERROR_INVALID_ARGUMENT;
  // Samples of one refresh of the counters, or in the wrong order, show no work.
  const bool apart = request->sample2->taken - request->sample1->taken > std::chrono::milliseconds(100);
  return on_device(__func__, device, [&](const Json& gpu) {
    for (nvmlGpmMetric_t& metric : std::span(request->metrics).first(request->numMetrics)) {
      const Json value = gpu.at("gpm").value(std::to_string(metric.metricId), Json());
      metric.nvmlReturn = value.is_null() ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
      if (value.is_number()) metric.value = apart ? value.get<double>() : 0;
      if (value.is_string()) metric.value = std::stod(value.get<std::string>());  // JSON has no NaN.
    }
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
