#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "machine/amd_cards.hpp"

// amdgpu's files that ask the card's firmware. Any of them may hang, and all fail while the card is being reset.
namespace gpuvet::machine {

enum class AmdSensor {
  /// At the chip's edge, or on cards without that sensor at its hottest spot.
  temperature_c,
  memory_temperature_c,
  power_w,
  power_limit_w,
  default_power_limit_w,
  clock_mhz,
  memory_clock_mhz,
  busy_percent,
  memory_busy_percent,
  used_memory_bytes,
  memory_bytes,
  pcie_replays,
};

std::optional<double> read_sensor(const AmdCard& card, AmdSensor sensor);

/// Whether any temperature has reached that at which the card slows itself. None if it shows no such limit.
std::optional<bool> is_too_hot(const AmdCard& card);

/// Since the driver was loaded.
struct RasCounts {
  std::uint64_t corrected = 0;
  std::uint64_t uncorrected = 0;
  /// The uncorrected ones, for each block that has any: "umc" is the memory, and "xgmi_wafl" the links.
  std::map<std::string, std::uint64_t> by_block = {};
  bool is_supported = false;
  /// A block whose counts could not be read, so that the sums may be too low; empty if there is none.
  std::string unread = {};
};

RasCounts read_ras_counts(const AmdCard& card);

}  // namespace gpuvet::machine
