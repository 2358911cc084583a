#include "monitor/sampler/activity.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace gpuvet::monitor {
namespace {

/// NVML gives these in the rows' own units, percent and MiB/s.
constexpr auto metrics = std::to_array<std::pair<nvmlGpmMetricId_t, Quantity>>({
    {NVML_GPM_METRIC_GRAPHICS_UTIL, Quantity::engine_active},
    {NVML_GPM_METRIC_SM_UTIL, Quantity::sm_active},
    {NVML_GPM_METRIC_SM_OCCUPANCY, Quantity::sm_occupancy},
    {NVML_GPM_METRIC_ANY_TENSOR_UTIL, Quantity::tensor_active},
    {NVML_GPM_METRIC_DRAM_BW_UTIL, Quantity::dram_active},
    {NVML_GPM_METRIC_PCIE_TX_PER_SEC, Quantity::pcie_transmit},
    {NVML_GPM_METRIC_PCIE_RX_PER_SEC, Quantity::pcie_receive},
    {NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, Quantity::nvlink_transmit},
    {NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, Quantity::nvlink_receive},
});

/// A share can come out a little above the whole. Far above it, a counter was reset between the two samples.
constexpr double highest_percent = 105;

std::optional<double> value_of(const nvmlGpmMetric_t& metric, Quantity quantity) {
  if (metric.nvmlReturn != NVML_SUCCESS || !std::isfinite(metric.value) || metric.value < 0) return std::nullopt;
  if (quantities.at(place_of(quantity)).scale != percent) return metric.value;
  return metric.value > highest_percent ? std::nullopt : std::optional(std::min(metric.value, 100.0));
}

}  // namespace

Activity::Activity(const MonitorNvml& nvml, nvmlDevice_t device) : nvml_(nvml), device_(device) {
  nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
  if (nvml_.gpm_support(device_, &support) != NVML_SUCCESS || support.isSupportedDevice == 0) return;
  earlier_ = machine::ask<nvmlGpmSample_t>(nvml_.gpm_allocate).value_or(nullptr);
  later_ = machine::ask<nvmlGpmSample_t>(nvml_.gpm_allocate).value_or(nullptr);
}

Activity::~Activity() {
  for (nvmlGpmSample_t sample : {earlier_, later_}) {
    if (sample != nullptr) nvml_.gpm_free(sample);
  }
}

nvmlReturn_t Activity::read(GpuValues& values) {
  if (earlier_ == nullptr || later_ == nullptr) return NVML_ERROR_NOT_SUPPORTED;
  if (sampled_ && since(*sampled_) < least_gap) return NVML_SUCCESS;
  for (const auto& [id, quantity] : metrics) values[quantity].reset();
  const bool has_earlier = std::exchange(sampled_, std::nullopt).has_value();
  if (const auto status = nvml_.gpm_sample(device_, later_); status != NVML_SUCCESS) return status;
  sampled_ = Clock::now();
  std::swap(earlier_, later_);
  if (!has_earlier) return NVML_SUCCESS;

  nvmlGpmMetricsGet_t request{
      .version = NVML_GPM_METRICS_GET_VERSION, .numMetrics = metrics.size(), .sample1 = later_, .sample2 = earlier_};
  const std::span asked(request.metrics);
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    // A driver that passes over a metric must not leave a success with the value zero.
    asked[i] = {.metricId = metrics.at(i).first, .nvmlReturn = NVML_ERROR_NOT_SUPPORTED};
  }
  if (const auto status = nvml_.gpm_metrics(&request); status != NVML_SUCCESS) return status;
  for (std::size_t i = 0; i < metrics.size(); ++i)
    values[metrics.at(i).second] = value_of(asked[i], metrics.at(i).second);
  return NVML_SUCCESS;
}

}  // namespace gpuvet::monitor
