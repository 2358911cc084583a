#include "info/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "info/notes.hpp"
#include "info/topology.hpp"

namespace gpuvet::info {
namespace {

/// A machine with many mounts or GPUs can have dozens.
constexpr std::size_t most_reasons = 12;
constexpr std::size_t most_keys_of_a_reason = 2;

/// The value between two texts, or nothing if it is not known.
std::string shown(const Json& owner, const std::string& key, std::string_view before = "",
                  std::string_view after = "") {
  const Json value = value_at(owner, key);
  const std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
  return value.is_null() || text.empty() ? "" : fmt::format("{}{}{}", before, text, after);
}

std::string row(const std::string& label, std::vector<std::string> facts) {
  std::erase(facts, "");
  return fmt::format("{:<8} {}\n", printable(label), facts.empty() ? "not read" : printable(join(facts, ", ")));
}

std::string host_rows(const Json& document) {
  const auto fact = [&](const char* key, std::string_view before = "", std::string_view after = "") {
    return shown(document, key, before, after);
  };
  const auto kernel = split(fact("System/uname"), ' ');
  return row("Node", {fact("gpuvet/node"), fact("System/system_manufacturer"), fact("System/system_product"),
                      fact("gpuvet/serials/system", "serial "), kernel.size() > 2 ? "Linux " + kernel[2] : ""}) +
         row("CPU", {fact("CPU/Model name"), fact("CPU/CPU(s)", "", " CPU(s)"), fact("CPU/Socket(s)", "", " socket(s)"),
                     fact("CPU/NUMA node(s)", "", " NUMA node(s)")}) +
         row("Memory", {fact("Memory/total_capacity"), fact("Memory/type"), fact("Memory/clock_frequency")});
}

std::string device_rows(const Json& document) {
  std::string text;
  for (const Json& nic : value_at(document, "Network/nic")) {
    text += row("NIC", {shown(nic, "logical_name"), shown(nic, "model"), shown(nic, "speed"),
                        nic.at("disabled") == true ? "disabled" : ""});
  }
  const Json adapters = value_at(document, "Network/ib/ib_device_status");
  for (const auto& [name, adapter] : adapters.items()) {
    text += row("RDMA", {name, shown(adapter, "Port 1:/Link layer"), shown(adapter, "Port 1:/State"),
                         shown(adapter, "Port 1:/Rate", "", " Gbit/s")});
  }
  const Json& section = document.at("gpuvet");
  if (!section.at("driver_version").is_null()) {
    text += row("Driver", {shown(section, "driver_version"), shown(section, "cuda_version", "CUDA ")});
  }
  for (const Json& gpu : section.at("gpus")) {
    const auto bytes = optional_field<double>(gpu, "memory_bytes");
    text += row("GPU" + shown(gpu, "index", " "),
                {shown(gpu, "name"), bytes ? size_text(*bytes) : "", shown(gpu, "pci_address"),
                 shown(gpu, "serial", "serial "), gpu.at("uuid").is_null() ? "not read" : ""});
  }
  if (section.at("gpus").empty()) {
    const std::string count = shown(document, "Accelerator/gpu_count", "", " found");
    text += row("GPU", {document.at("Accelerator").empty() ? "none found" : count});
  }
  return text;
}

std::string unread_rows(const Json& entries) {
  Json keys_by_reason = Json::object();
  for (const Json& entry : entries) keys_by_reason[entry.at("reason").get<std::string>()].push_back(entry.at("key"));
  std::string text;
  std::size_t count = 0;
  for (const auto& [reason, listed] : keys_by_reason.items()) {
    if (count++ == most_reasons) return text + "  and more, under gpuvet/unread in the file\n";
    auto keys = listed.get<std::vector<std::string>>();
    keys.resize(std::min(keys.size(), most_keys_of_a_reason));
    const std::string more =
        listed.size() > keys.size() ? fmt::format(" and {} more", listed.size() - keys.size()) : "";
    text += fmt::format("  {}{}: {}\n", printable(join(keys, ", ")), more, printable(reason));
  }
  return text;
}

}  // namespace

std::string summary_text(const Json& document) {
  const std::string topology = topology_text(document.at("gpuvet"));
  const std::string unread = unread_rows(document.at("gpuvet").at("unread"));
  return host_rows(document) + device_rows(document) + (topology.empty() ? "" : '\n' + topology) +
         (unread.empty() ? "" : "\nNot read, or not in full:\n" + unread);
}

}  // namespace gpuvet::info
