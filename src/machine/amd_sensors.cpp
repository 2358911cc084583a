#include "machine/amd_sensors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

struct SensorFile {
  bool is_in_hwmon;
  /// The first that answers.
  std::array<std::string_view, 2> names;
  double divisor;
};

/// In the order of AmdSensor. hwmon counts in millidegrees, microwatts and hertz.
constexpr auto sensor_files = std::to_array<SensorFile>({{true, {"temp1_input", "temp2_input"}, 1e3},
                                                         {true, {"temp3_input"}, 1e3},
                                                         {true, {"power1_input", "power1_average"}, 1e6},
                                                         {true, {"power1_cap"}, 1e6},
                                                         {true, {"power1_cap_default"}, 1e6},
                                                         {true, {"freq1_input"}, 1e6},
                                                         {true, {"freq2_input"}, 1e6},
                                                         {false, {"gpu_busy_percent"}, 1},
                                                         {false, {"mem_busy_percent"}, 1},
                                                         {false, {"mem_info_vram_used"}, 1},
                                                         {false, {"mem_info_vram_total"}, 1},
                                                         {false, {"pcie_replay_count"}, 1}});
static_assert(sensor_files.size() == static_cast<std::size_t>(AmdSensor::pcie_replays) + 1);

/// A sensor that the card lacks can read zero, as the power of an MI250's second die does.
std::optional<std::int64_t> read_hwmon(const AmdCard& card, std::string_view name) {
  const auto value = card.hwmon.empty() ? std::nullopt : read_integer(card.hwmon / name);
  return value > 0 ? value : std::nullopt;
}

/// The block that a file of ras/ counts for; empty if it is no such file. Newer cards have the second form.
std::string ras_block_of(const std::string& file) {
  constexpr std::string_view suffix = "_err_count";
  constexpr std::string_view prefix = "aca_";
  if (file.ends_with(suffix)) return file.substr(0, file.size() - suffix.size());
  return file.starts_with(prefix) ? file.substr(prefix.size()) : "";
}

}  // namespace

std::optional<double> read_sensor(const AmdCard& card, AmdSensor sensor) {
  const SensorFile& file = sensor_files.at(static_cast<std::size_t>(sensor));
  for (const std::string_view name : file.names) {
    if (name.empty()) break;
    const auto value = file.is_in_hwmon ? read_hwmon(card, name) : read_integer(card.folder / name);
    if (value >= 0) return static_cast<double>(value.value_or(0)) / file.divisor;
  }
  return std::nullopt;
}

std::optional<bool> is_too_hot(const AmdCard& card) {
  std::optional<bool> too_hot;
  for (const int channel : {1, 2, 3}) {
    const auto now = read_hwmon(card, fmt::format("temp{}_input", channel));
    const auto limit = read_hwmon(card, fmt::format("temp{}_crit", channel));
    if (now && limit) too_hot = too_hot.value_or(false) || *now >= *limit;
  }
  return too_hot;
}

RasCounts read_ras_counts(const AmdCard& card) {
  RasCounts counts;
  std::vector<std::string> blocks;
  for (const std::string& file : names_in(card.folder / "ras")) {
    const std::string block = ras_block_of(file);
    if (block.empty() || std::ranges::count(blocks, block) > 0) continue;
    blocks.push_back(block);
    const std::string text = read_value(card.folder / "ras" / file);
    const std::int64_t uncorrected = parse_integer(value_of(text, "ue")).value_or(-1);
    const std::int64_t corrected = parse_integer(value_of(text, "ce")).value_or(-1);
    if (uncorrected < 0 || corrected < 0) {
      counts.unread = block;
      continue;
    }
    counts.corrected += static_cast<std::uint64_t>(corrected);
    counts.uncorrected += static_cast<std::uint64_t>(uncorrected);
    if (uncorrected > 0) counts.by_block[block] = static_cast<std::uint64_t>(uncorrected);
  }
  counts.is_supported = !blocks.empty();
  return counts;
}

}  // namespace gpuvet::machine
