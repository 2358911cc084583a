#include "results/monitor_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <utility>

#include "base/text.hpp"

namespace gpuvet::results {
namespace {

enum class Keep { highest, lowest, latest };

std::optional<Keep> rule_for(std::string_view metric) {
  if (metric == "gpu_temperature" || metric == "gpu_power") return Keep::highest;
  if (metric == "gpu_power_limit") return Keep::lowest;
  if (metric.ends_with("corrected_ecc") || metric.starts_with("gpu_remap_")) return Keep::latest;
  return std::nullopt;
}

struct Kept {
  /// The highest rank stands.
  double rank = 0;
  Json value;
};

/// By metric and GPU.
using Merged = std::map<std::pair<std::string, std::int64_t>, Kept>;

// Not Json, which takes time in the square of a row's keys: a day's run has a hundred thousand rows of hundreds.
void take(const nlohmann::json& row, Merged& merged) {
  const auto time = row.find("timestamp");
  if (time == row.end() || !time->is_number()) return;
  for (const auto& item : row.items()) {
    const std::string_view key = item.key();
    const std::string_view metric = key.substr(0, key.find(':'));
    const auto rule = rule_for(metric);
    const auto gpu = rule && metric != key ? parse_integer(key.substr(metric.size() + 1)) : std::nullopt;
    if (!gpu || !item.value().is_number()) continue;
    const double value = item.value();
    const double rank = *rule == Keep::latest ? time->get<double>() : (*rule == Keep::highest ? value : -value);
    Kept& kept = merged[{std::string(metric), *gpu}];
    if (kept.value.is_null() || rank >= kept.rank) kept = {.rank = rank, .value = Json(item.value())};
  }
}

}  // namespace

Json merge_monitor(const fs::path& node_folder, const std::vector<JobResult>& jobs) {
  Merged merged;
  for (const JobResult& result : jobs) {
    std::ifstream file(node_folder / result.job.folder / monitor_file_name);
    for (std::string line; std::getline(file, line);) take(nlohmann::json::parse(line, nullptr, false), merged);
  }
  Json summary = Json::object();
  for (const auto& [name, kept] : merged) summary[fmt::format("monitor/{}:{}", name.first, name.second)] = kept.value;
  return summary;
}

}  // namespace gpuvet::results
