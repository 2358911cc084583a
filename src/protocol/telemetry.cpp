#include "protocol/telemetry.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/json_integer.hpp"
#include "base/stats.hpp"

namespace gpuvet {
namespace {

using Field = std::optional<double> GpuReading::*;

constexpr std::array<std::pair<const char*, Field>, 6> columns{{{"sm_clock_mhz", &GpuReading::sm_clock_mhz},
                                                                {"memory_clock_mhz", &GpuReading::memory_clock_mhz},
                                                                {"power_w", &GpuReading::power_w},
                                                                {"temperature_c", &GpuReading::temperature_c},
                                                                {"link_generation", &GpuReading::link_generation},
                                                                {"link_width", &GpuReading::link_width}}};

std::vector<double> present(const std::vector<GpuReading>& readings, Field field) {
  std::vector<double> values;
  for (const auto& reading : readings) {
    if (const auto& value = reading.*field) values.push_back(*value);
  }
  return values;
}

template <class T>
void write_column(Json& object, const char* name, const std::vector<GpuReading>& readings,
                  std::optional<T> GpuReading::* field) {
  if (std::ranges::none_of(readings, [&](const GpuReading& reading) { return (reading.*field).has_value(); })) return;
  Json& column = object[name];
  for (const auto& reading : readings) column.push_back(json_or_null(reading.*field));
}

template <class T>
void read_column(const Json& object, const char* name, std::vector<GpuReading>& readings,
                 std::optional<T> GpuReading::* field) {
  const Json column = object.value(name, Json::array());
  readings.resize(std::max(readings.size(), column.size()));
  for (std::size_t i = 0; i < column.size(); ++i) {
    if (column.at(i).is_null()) continue;
    if constexpr (std::integral<T>) {
      readings[i].*field = integer_named<T>(name, column.at(i));
    } else {
      readings[i].*field = column.at(i).get<T>();
    }
  }
}

}  // namespace

std::vector<std::string> clock_event_names(std::uint64_t reasons) {
  constexpr std::array<std::string_view, 9> by_bit{
      "idle",          "application_clocks", "power_cap",        "hardware_slowdown",
      "sync_boost",    "software_thermal",   "hardware_thermal", "power_brake",
      "display_clocks"};
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < by_bit.size(); ++bit) {
    if ((reasons >> bit & 1U) != 0) names.emplace_back(by_bit.at(bit));
  }
  return names;
}

std::optional<double> Telemetry::median_of(Field field) const {
  const auto values = present(readings, field);
  return values.empty() ? std::nullopt : std::optional(median(values));
}

std::optional<double> Telemetry::max_of(Field field) const {
  const auto values = present(readings, field);
  return values.empty() ? std::nullopt : std::optional(std::ranges::max(values));
}

double Telemetry::share_with(std::uint64_t reasons) const {
  if (readings.empty()) return 0;
  const auto count = std::ranges::count_if(
      readings, [&](const GpuReading& reading) { return (reading.clock_events.value_or(0) & reasons) != 0; });
  return static_cast<double>(count) / static_cast<double>(readings.size());
}

std::uint64_t Telemetry::clock_events() const {
  std::uint64_t reasons = 0;
  for (const auto& reading : readings) reasons |= reading.clock_events.value_or(0);
  return reasons;
}

Json to_json(const GpuProcess& process) {
  return {{"pid", process.pid}, {"name", process.name}, {"memory_bytes", json_or_null(process.memory_bytes)}};
}

GpuProcess gpu_process_from_json(const Json& object) {
  return {.pid = integer_at<std::int64_t>(object, "pid"),
          .name = field_or<std::string>(object, "name"),
          .memory_bytes = optional_integer<std::uint64_t>(object, "memory_bytes")};
}

Json to_json(const Telemetry& telemetry) {
  Json object = Json::object();
  for (const auto& [name, field] : columns) write_column(object, name, telemetry.readings, field);
  write_column(object, "clock_events", telemetry.readings, &GpuReading::clock_events);
  for (const auto& process : telemetry.other_processes) object["other_processes"].push_back(to_json(process));
  return object;
}

Telemetry telemetry_from_json(const Json& object) {
  Telemetry telemetry;
  for (const auto& [name, field] : columns) read_column(object, name, telemetry.readings, field);
  read_column(object, "clock_events", telemetry.readings, &GpuReading::clock_events);
  for (const Json& process : object.value("other_processes", Json::array())) {
    telemetry.other_processes.push_back(gpu_process_from_json(process));
  }
  return telemetry;
}

}  // namespace gpuvet
