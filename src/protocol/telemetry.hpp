#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace gpuvet {

/// NVML's clock event ("throttle") reasons.
namespace clock_event {
inline constexpr std::uint64_t idle = 0x1;
inline constexpr std::uint64_t application_clocks = 0x2;
inline constexpr std::uint64_t power_cap = 0x4;
inline constexpr std::uint64_t hardware_slowdown = 0x8;
inline constexpr std::uint64_t sync_boost = 0x10;
inline constexpr std::uint64_t software_thermal = 0x20;
inline constexpr std::uint64_t hardware_thermal = 0x40;
inline constexpr std::uint64_t power_brake = 0x80;
inline constexpr std::uint64_t display_clocks = 0x100;
}  // namespace clock_event

std::vector<std::string> clock_event_names(std::uint64_t reasons);

/// A GPU's state at one moment. What could not be read is empty, never zero.
struct GpuReading {
  std::optional<double> sm_clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<double> power_w;
  std::optional<double> temperature_c;
  std::optional<double> link_generation;
  std::optional<double> link_width;
  std::optional<std::uint64_t> clock_events;

  bool operator==(const GpuReading&) const = default;
};

struct GpuProcess {
  /// As the driver numbers it, which inside a container may be the host's number.
  std::int64_t pid = 0;
  /// Empty if hidden from us.
  std::string name;
  std::optional<std::uint64_t> memory_bytes;

  bool operator==(const GpuProcess&) const = default;
};

/// What a GPU went through while one figure was measured.
struct Telemetry {
  /// One for each sample; empty if there is no GPU or no NVML.
  std::vector<GpuReading> readings;
  /// Compute processes on the GPU besides the worker.
  std::vector<GpuProcess> other_processes;

  /// Over the readings that have the field.
  std::optional<double> median_of(std::optional<double> GpuReading::* field) const;
  std::optional<double> max_of(std::optional<double> GpuReading::* field) const;
  /// The share of readings, from 0 to 1, that show any of `reasons`.
  double share_with(std::uint64_t reasons) const;
  /// Every reason seen.
  std::uint64_t clock_events() const;

  bool operator==(const Telemetry&) const = default;
};

Json to_json(const GpuProcess& process);
GpuProcess gpu_process_from_json(const Json& object);
Json to_json(const Telemetry& telemetry);
Telemetry telemetry_from_json(const Json& object);

}  // namespace gpuvet
