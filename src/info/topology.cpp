#include "info/topology.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpuvet::info {
namespace {

using Path = std::vector<std::string>;

/// Empty if the bus does not show it.
Json on_bus(const Json& section, const Json& address) {
  for (const Json& device : section.at("pci_devices")) {
    if (device.at("address") == address) return device;
  }
  return Json::object();
}

bool is_nvidia_gpu(const Json& device) {
  const auto kind = field_or<std::string>(device, "class");
  return device.at("vendor") == "10de" && (kind.starts_with("0300") || kind.starts_with("0302")) &&
         device.at("is_virtual_function") == false;
}

/// In nvidia-smi's words. A path is the host bridge, a root port, two ports for each switch, and the device.
Json pcie_route(const Json& from, const Json& to) {
  const auto a = field_or<Path>(from, "path");
  const auto b = field_or<Path>(to, "path");
  if (a.empty() || b.empty()) return nullptr;
  const auto shared = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  if (shared == 0) return from.at("numa_node") == to.at("numa_node") ? "NODE" : "SYS";
  if (shared == 1) return "PHB";
  return std::max(a.size(), b.size()) - shared <= 2 ? "PIX" : "PXB";
}

int links_to(const Json& gpu, const Json& end) {
  return end.is_string() && gpu.at("nvlinks").is_object() ? gpu.at("nvlinks").value(end.get<std::string>(), 0) : 0;
}

Json gpu_route(const Json& section, const Json& from, const Json& to) {
  if (&from == &to) return "X";
  const Json hive = from.value("xgmi_hive", Json());
  if (!hive.is_null() && hive == to.value("xgmi_hive", Json())) return "XGMI";
  // A GPU whose links are not known may well have some, and must not be shown as joined by PCIe alone.
  const auto unknown = [](const Json& gpu) { return gpu.at("nvlinks").is_null() || links_to(gpu, "unknown") > 0; };
  if (unknown(from) || unknown(to)) return nullptr;
  const int links = links_to(from, to.at("pci_address")) + std::min(links_to(from, "switch"), links_to(to, "switch"));
  if (links > 0) return fmt::format("NV{}", links);
  return pcie_route(on_bus(section, from.at("pci_address")), on_bus(section, to.at("pci_address")));
}

void complete_gpus(Json& section) {
  Json gpus = section.at("gpus");
  for (const Json& device : section.at("pci_devices")) {
    const auto is_this = [&](const Json& gpu) { return gpu.value("pci_address", Json()) == device.at("address"); };
    if (!is_nvidia_gpu(device) || std::ranges::any_of(gpus, is_this)) continue;
    section["unread"].push_back({{"key", fmt::format("gpuvet/gpus/{}", gpus.size())},
                                 {"reason", fmt::format("{} is on the PCI bus, and NVML did not describe it",
                                                        device.at("address").get<std::string>())}});
    gpus.push_back({{"pci_address", device.at("address")}});
  }
  section["gpus"] = Json::array();
  for (const Json& known : gpus) {
    Json gpu;
    for (const char* key : {"index", "name", "uuid", "serial", "part_number", "vbios", "module_id", "memory_bytes",
                            "mig_slices", "nvlinks", "pci_address"}) {
      gpu[key] = known.value(key, Json());
    }
    for (const char* key : {"architecture", "xgmi_hive"}) {
      if (known.contains(key)) gpu[key] = known.at(key);
    }
    const Json device = on_bus(section, gpu.at("pci_address"));
    for (const char* key : {"numa_node", "cpus"}) gpu[key] = device.value(key, Json());
    section["gpus"].push_back(gpu);
  }
}

std::string cell(const Json& value) {
  if (value.is_null()) return "?";
  return printable(value.is_string() ? value.get<std::string>() : dump_json(value));
}

}  // namespace

void add_topology(Json& section) {
  complete_gpus(section);
  Json& topology = section.at("topology");
  for (Json& nic : topology.at("nics"))
    nic["numa_node"] = on_bus(section, nic.at("pci_address")).value("numa_node", Json());
  for (const Json& gpu : section.at("gpus")) {
    Json to_gpus = Json::array();
    Json to_nics = Json::array();
    const Json device = on_bus(section, gpu.at("pci_address"));
    for (const Json& other : section.at("gpus")) to_gpus.push_back(gpu_route(section, gpu, other));
    for (const Json& nic : topology.at("nics"))
      to_nics.push_back(pcie_route(device, on_bus(section, nic.at("pci_address"))));
    topology.at("gpu_to_gpu").push_back(to_gpus);
    topology.at("gpu_to_nic").push_back(to_nics);
  }
}

std::string topology_text(const Json& section) {
  const Json& gpus = section.at("gpus");
  const Json& topology = section.at("topology");
  if (gpus.empty()) return {};
  std::vector<std::vector<std::string>> rows{{""}};
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const std::string name =
        gpus[i].at("index").is_null() ? cell(gpus[i].at("pci_address")) : "GPU" + cell(gpus[i].at("index"));
    rows.front().push_back(name);
    auto& row = rows.emplace_back(1, name);
    for (const char* table : {"gpu_to_gpu", "gpu_to_nic"}) {
      for (const Json& route : topology.at(table).at(i)) row.push_back(cell(route));
    }
    row.push_back(cell(gpus[i].at("numa_node")));
  }
  for (const Json& nic : topology.at("nics")) rows.front().push_back(cell(nic.at("name")));
  rows.front().emplace_back("NUMA");

  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      std::size_t width = 0;
      for (const auto& other : rows) width = std::max(width, other.at(column).size());
      text += fmt::format("{:{}}  ", row[column], width);
    }
    text += row.back() + '\n';
  }
  return text;
}

}  // namespace gpuvet::info
