#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "network/topology.hpp"

namespace gpuvet::network {
namespace {

struct Device {
  /// "S-<guid>" or "H-<guid>".
  std::string id;
  std::string description;
  bool is_switch = false;
  /// Of the card, where `id` has that of one of its functions.
  std::string system_guid = {};
  /// Ids.
  std::vector<std::string> links = {};
};

std::vector<Device> read_devices(const std::string& text, const std::string& place) {
  constexpr std::string_view system_key = "sysimgguid=0x";
  std::vector<Device> devices;
  std::string system_guid;
  std::size_t number = 0;
  for (const std::string& whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(whole);
    const std::string_view kind = line.substr(0, line.find_first_of(" \t"));
    if (kind.starts_with(system_key)) system_guid = fmt::format("{:0>16}", kind.substr(system_key.size()));
    const bool opens = kind == "Switch" || kind == "Ca" || kind == "Rt";
    if (!opens && !line.starts_with('[')) continue;
    // What is quoted has an odd place.
    const std::vector<std::string> parts = split(line, '"');
    if (parts.size() < (opens ? 5U : 3U) || (!opens && devices.empty())) {
      throw InputError(fmt::format("{}:{}: ibnetdiscover writes no such line; save its whole output, with no options",
                                   place, number));
    }
    if (opens) {
      devices.push_back({parts[1], parts[3], kind == "Switch", std::exchange(system_guid, {})});
    } else {
      devices.back().links.push_back(parts[1]);
    }
  }
  if (devices.empty()) throw InputError(place + " has no switch and no adapter; it must be ibnetdiscover's output");
  return devices;
}

/// None for the adapters of a switch's own processor and of the fabric's manager.
std::optional<std::string> vertex_name(const Device& device) {
  if (device.is_switch) return device.description;
  if (device.description == "Mellanox Technologies Aggregation Node") return std::nullopt;
  if (device.description.find("ufm") != std::string::npos) return std::nullopt;
  return device.description.substr(0, device.description.find(' '));
}

std::string guid_of(const Device& device) { return device.id.substr(device.id.find('-') + 1); }

/// The host of each GUID.
using Owners = std::map<std::string, std::string>;

/// By SuperBench's rules, so that `topo-aware` gives its pairs.
Fabric graph_of(const std::vector<Device>& devices, const Owners& owners) {
  Fabric fabric;
  std::map<std::string, std::size_t> by_name;
  std::map<std::string, std::size_t> by_id;
  const auto add = [&](const std::string& name) {
    const bool is_new = by_name.emplace(name, fabric.vertices.size()).second;
    if (is_new) fabric.vertices.push_back(name);
    return is_new;
  };
  // A host has its place in the order from the first of its adapters that is known, so the others come last.
  for (const Device& device : devices) {
    const auto name = vertex_name(device);
    const auto owner = owners.find(guid_of(device));
    if (device.is_switch) add(device.description);
    if (device.is_switch || !name || *name == "MT4123" || owner == owners.end()) continue;
    if (add(*name)) fabric.hosts.emplace(owner->second, by_name[*name]);
  }
  for (const Device& device : devices) {
    const auto name = vertex_name(device);
    if (!name) continue;
    add(*name);
    by_id[device.id] = by_name[*name];
  }
  fabric.neighbours.resize(fabric.vertices.size());
  for (const Device& device : devices) {
    const auto near = by_id.find(device.id);
    for (const std::string& link : device.links) {
      const auto far = by_id.find(link);
      if (near == by_id.end() || far == by_id.end() || near->second == far->second) continue;
      fabric.neighbours[near->second].push_back(far->second);
      fabric.neighbours[far->second].push_back(near->second);
    }
  }
  for (std::vector<std::size_t>& neighbours : fabric.neighbours) sort_unique(neighbours);
  return fabric;
}

/// By GUID alone. Switches and adapters that nobody named share their maker's description, and blame must tell them
/// apart.
Switches leaves_of(const std::vector<Device>& devices, const Owners& owners) {
  std::map<std::string, int> uses;
  for (const Device& device : devices) ++uses[device.description];
  std::map<std::string, std::string> names;
  for (const Device& device : devices) {
    if (!device.is_switch) continue;
    const bool is_own = uses[device.description] == 1 && !device.description.empty();
    names[device.id] = is_own ? device.description : fmt::format("{} ({})", device.description, device.id);
  }
  Switches switches;
  for (const Device& device : devices) {
    auto owner = owners.find(guid_of(device));
    if (owner == owners.end()) owner = owners.find(device.system_guid);
    if (device.is_switch || owner == owners.end()) continue;
    for (const std::string& link : device.links) {
      if (const auto name = names.find(link); name != names.end()) switches[owner->second].push_back(name->second);
    }
  }
  for (auto& [host, leaves] : switches) sort_unique(leaves);
  return switches;
}

}  // namespace

Fabric read_fabric(const std::string& ibnetdiscover, const std::string& place, const Guids& guids) {
  Owners owners;
  for (const auto& [host, own] : guids) {
    for (const std::string& guid : own) owners[guid] = host;
  }
  const std::vector<Device> devices = read_devices(ibnetdiscover, place);
  Fabric fabric = graph_of(devices, owners);
  fabric.switches = leaves_of(devices, owners);
  return fabric;
}

Switches switches_of(const Fabric& fabric) { return fabric.switches; }

}  // namespace gpuvet::network
