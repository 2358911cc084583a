#include "results/scoring.hpp"

#include "protocol/reading.hpp"

namespace gpuvet::results {

Json to_json(const std::vector<Skip>& skips) {
  Json list = Json::array();
  for (const Skip& one : skips) list.push_back({{"key", one.key}, {"weight", one.weight}, {"reason", one.reason}});
  return list;
}

bool is_scored(const RunRecord& record) { return record.options.contains("skipped"); }

std::vector<Skip> skips_in(const RunRecord& record) {
  return reading("skipped entries in run.json", [&] {
    std::vector<Skip> skips;
    for (const Json& one : record.options.value("skipped", Json::array())) {
      skips.push_back(
          {one.at("key").get<std::string>(), one.at("weight").get<double>(), one.at("reason").get<std::string>()});
    }
    return skips;
  });
}

std::vector<std::string> changes_in(const RunRecord& record) {
  return reading("changed entries in run.json", [&] {
    auto changes = field_or<std::vector<std::string>>(record.options, "changed");
    if (!record.options.value("overrides", Json()).empty()) changes.insert(changes.begin(), "-C");
    return changes;
  });
}

}  // namespace gpuvet::results
