#include "workers/sdk/usage.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "protocol/usage_metrics.hpp"

namespace gpuvet::sdk {

void Usage::add(const std::string& uuid) {
  uuids_.insert(uuid);
  if (is_running_) meters_.try_emplace(uuid, uuid);
}

void Usage::start() {
  is_running_ = true;
  for (const std::string& uuid : uuids_) meters_.try_emplace(uuid, uuid);
}

void Usage::look_now() {
  for (auto& [uuid, meter] : meters_) meter.look_now();
}

std::optional<double> Usage::mean_power(const std::string& uuid, const LoadSpan& load) const {
  std::optional<double> sum;
  for (const auto& [name, meter] : meters_) {
    if (!uuid.empty() && name != uuid) continue;
    const auto watts = meter.mean_power(load);
    if (!watts) return std::nullopt;
    sum = sum.value_or(0) + *watts;
  }
  return sum;
}

std::vector<Figure> Usage::finish() {
  const std::string device = meters_.size() == 1 ? meters_.begin()->first : "";
  std::vector<GpuUsage> all;
  for (auto& [uuid, meter] : meters_) meter.stop();
  for (auto& [uuid, meter] : meters_) {
    all.push_back(meter.finish().value_or(GpuUsage{}));
    is_stuck_ = is_stuck_ || meter.is_in_driver();
  }
  meters_.clear();
  is_running_ = false;

  std::vector<Figure> figures;
  if (all.empty()) return figures;
  if (std::ranges::all_of(all, [](const GpuUsage& gpu) { return gpu.peak_memory_bytes.has_value(); })) {
    const double bytes = std::ranges::max(all, {}, &GpuUsage::peak_memory_bytes).peak_memory_bytes.value_or(0);
    figures.push_back({.metric = usage_metric::peak_memory, .value = bytes / mib, .unit = "MiB", .device = device});
  }
  if (std::ranges::all_of(all, [](const GpuUsage& gpu) { return gpu.energy_j.has_value(); })) {
    double joules = 0;
    double margin = 0;
    for (const GpuUsage& gpu : all) {
      joules += gpu.energy_j.value_or(0);
      margin += gpu.energy_margin_j;
    }
    figures.push_back({.metric = usage_metric::energy,
                       .value = joules,
                       .unit = "J",
                       .device = device,
                       .interval = Interval{.low = joules - margin, .high = joules + margin}});
  }
  return figures;
}

bool is_rate(std::string_view unit) {
  const std::string name = lower_case(unit);
  return name.ends_with("/s") || name.ends_with("flops") || name.ends_with("iops") || name == "tops" || name == "ops";
}

Figure per_watt(const Figure& rate, double watts) {
  return {.metric = usage_metric::per_watt(rate.metric),
          .value = rate.value / watts,
          .unit = rate.unit + "/W",
          .better = Better::higher,
          .device = rate.device};
}

}  // namespace gpuvet::sdk
