#include "machine/health.hpp"

#include <algorithm>

namespace gpuvet::machine {

std::optional<double> HealthReading::number(const std::string& key) const {
  const auto found = numbers.find(key);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

std::string HealthReading::text(const std::string& key) const {
  const auto found = texts.find(key);
  return found == texts.end() ? std::string() : found->second;
}

const HealthReading* Health::find(const std::string& check, const std::string& part) const {
  const auto found = std::ranges::find_if(
      readings, [&](const HealthReading& reading) { return reading.check == check && reading.part == part; });
  return found == readings.end() ? nullptr : &*found;
}

const HealthReading* Health::identity_of(const std::string& uuid) const {
  const auto found = std::ranges::find_if(readings, [&](const HealthReading& reading) {
    return reading.check == "driver" && reading.text("uuid") == uuid;
  });
  return found == readings.end() ? nullptr : &*found;
}

void Health::put(HealthReading reading) {
  // Sorted, so that the order in which the answers came leaves no trace.
  const auto key = [](const HealthReading& one) { return std::tie(one.gpu, one.part, one.check); };
  const auto place = std::ranges::lower_bound(readings, key(reading), {}, key);
  if (place != readings.end() && key(*place) == key(reading)) {
    *place = std::move(reading);
  } else {
    readings.insert(place, std::move(reading));
  }
}

const std::vector<std::string>& health_checks() {
  static const std::vector<std::string> names{"cuda",     "xid",           "ecc",       "sram",      "remap",
                                              "recovery", "clocks",        "pcie-link", "pcie-path", "pcie-replays",
                                              "nvlink",   "nvlink-errors", "fabric",    "ib-ports",  "ib-counters",
                                              "acs",      "iommu",         "peermem",   "processes"};
  return names;
}

}  // namespace gpuvet::machine
