#include "info/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "info/parts.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::read_value;
using machine::system_path;

void read_capacity(const Notes& notes) {
  const fs::path folder = "/sys/devices/system/memory";
  const Json hex = notes.file("Memory/block_size", folder / "block_size_bytes");
  const std::string digits = hex.is_string() ? hex.get<std::string>() : "";
  std::uint64_t block_bytes = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), block_bytes, 16);
  if (block_bytes > 0) {
    const auto online = std::ranges::count_if(machine::names_in(system_path(folder)), [&](const std::string& block) {
      return read_value(system_path(folder) / block / "state") == "online";
    });
    notes.put("Memory/block_size", size_text(static_cast<double>(block_bytes)));
    if (online > 0) {
      notes.put("Memory/total_capacity", size_text(static_cast<double>(block_bytes) * static_cast<double>(online)));
      return;
    }
  }
  // A little less, since the kernel leaves out what it keeps for itself.
  const std::string total = machine::value_of(read_value(system_path("/proc/meminfo")), "MemTotal");
  if (const auto kibibytes = parse_number(split(total, ' ').front())) {
    notes.put("Memory/total_capacity", size_text(*kibibytes * kib));
  }
}

/// The firmware's table is root's, but udev keeps a copy of its memory modules that anyone may read.
void read_udev_dimms(const Notes& notes) {
  std::map<std::string, std::string> facts;
  for (const std::string& line : split(read_value(system_path("/run/udev/data/+dmi:id")), '\n')) {
    const auto equals = line.find('=');
    if (line.starts_with("E:") && equals != std::string::npos)
      facts[line.substr(2, equals - 2)] = line.substr(equals + 1);
  }
  std::vector<Dimm> dimms;
  int slot = 0;
  const auto fact = [&](const char* name) { return facts[fmt::format("MEMORY_DEVICE_{}_{}", slot, name)]; };
  for (; !(fact("LOCATOR") + fact("SIZE") + fact("PRESENT")).empty(); ++slot) {
    const auto bytes = parse_number(fact("SIZE"));
    if (!bytes) continue;
    dimms.push_back({.slot = fact("LOCATOR"),
                     .size = fmt::format("{:g} GB", *bytes / gib),
                     .type = fact("TYPE"),
                     .speed = fact("SPEED_MTS").empty() ? "" : fact("SPEED_MTS") + " MT/s",
                     .manufacturer = fact("MANUFACTURER"),
                     .part_number = fact("PART_NUMBER"),
                     .serial = fact("SERIAL_NUMBER")});
  }
  put_dimms(notes, dimms, slot);
}

std::string known(const std::string& text) {
  const std::string lowered = lower_case(trim(text));
  const bool says_nothing = lowered == "unknown" || lowered == "other" || lowered == "not specified";
  return says_nothing ? "" : std::string(trim(text));
}

}  // namespace

void put_dimms(const Notes& notes, const std::vector<Dimm>& dimms, int slots) {
  if (dimms.empty()) return;
  // As SuperBench has it: one text if the modules agree, and a list if not.
  const auto put_distinct = [&](const std::string& key, const std::function<std::string(const Dimm&)>& read) {
    Json values = Json::array();
    for (const Dimm& dimm : dimms) {
      const Json value = text_or_null(known(read(dimm)));
      if (!value.is_null() && std::ranges::find(values, value) == values.end()) values.push_back(value);
    }
    if (values.empty()) notes.unread(key, "the firmware does not say");
    if (!values.empty()) notes.put(key, values.size() == 1 ? values.front() : values);
  };
  notes.put("Memory/channels", std::to_string(slots));
  put_distinct("Memory/type", &Dimm::type);
  put_distinct("Memory/clock_frequency", &Dimm::speed);
  put_distinct("Memory/model",
               [](const Dimm& dimm) { return known(dimm.manufacturer) + ' ' + known(dimm.part_number); });
  Json modules = Json::array();
  for (const Dimm& dimm : dimms) {
    modules.push_back({{"slot", dimm.slot},
                       {"size", dimm.size},
                       {"part_number", text_or_null(known(dimm.part_number))},
                       {"serial", text_or_null(known(dimm.serial))}});
  }
  notes.put("gpuvet/serials/memory", modules);
}

void read_memory(const Notes& notes) {
  read_capacity(notes);
  read_udev_dimms(notes);
}

}  // namespace gpuvet::info
