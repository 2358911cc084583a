#include "monitor/totals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpuvet::monitor {

std::vector<std::string> Totals::add(const Sample& sample) {
  ++samples_;
  for (const GpuSample& gpu : sample.gpus) {
    OfGpu& totals = gpus_[gpu.index];
    if (!gpu.uuid.empty()) totals.uuid = gpu.uuid;
    totals.peak_memory_bytes = std::max(totals.peak_memory_bytes, gpu.values[Quantity::memory_used]);
    totals.max_temperature_c = std::max(totals.max_temperature_c, gpu.values[Quantity::temperature]);
    totals.max_power_w = std::max(totals.max_power_w, gpu.values[Quantity::power]);
    const auto& counter = gpu.values[Quantity::energy];
    if (!counter) continue;
    // It starts again when the driver is loaded again.
    if (totals.counter_j && *counter > *totals.counter_j) {
      totals.energy_j = totals.energy_j.value_or(0) + *counter - *totals.counter_j;
    }
    totals.counter_j = counter;
  }
  std::vector<std::string> news;
  for (const std::string& problem : sample.problems) {
    if (add_problem(problem)) news.push_back(problem);
  }
  return news;
}

bool Totals::add_problem(const std::string& problem) {
  if (std::ranges::find(problems_, problem) != problems_.end()) return false;
  problems_.push_back(problem);
  return true;
}

Json Totals::document() const {
  Json gpus = Json::array();
  for (const auto& [index, totals] : gpus_) {
    gpus.push_back({{"index", index},
                    {"uuid", totals.uuid},
                    {"peak_memory_bytes", json_or_null(totals.peak_memory_bytes)},
                    {"energy_j", json_or_null(totals.energy_j)},
                    {"max_power_w", json_or_null(totals.max_power_w)},
                    {"max_temperature_c", json_or_null(totals.max_temperature_c)}});
  }
  return {{"samples", samples_}, {"problems", problems_}, {"gpus", std::move(gpus)}};
}

std::vector<std::string> Totals::lines() const {
  std::vector<std::string> lines;
  for (const auto& [index, totals] : gpus_) {
    std::vector<std::string> parts;
    if (const auto& bytes = totals.peak_memory_bytes) parts.push_back(fmt::format("{:.0f} MiB", *bytes / mebibyte));
    if (totals.max_power_w) parts.push_back(fmt::format("{:.0f} W", *totals.max_power_w));
    if (totals.max_temperature_c) parts.push_back(fmt::format("{:.0f} C", *totals.max_temperature_c));
    if (parts.empty()) continue;
    const std::string energy = totals.energy_j ? fmt::format("; {} J in all", format_figure(*totals.energy_j)) : "";
    lines.push_back(fmt::format("GPU {}: up to {}{}", index, join(parts, ", "), energy));
  }
  return lines;
}

}  // namespace gpuvet::monitor
