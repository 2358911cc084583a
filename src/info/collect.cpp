#include "info/collect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "info/parts.hpp"
#include "info/tool_answers.hpp"
#include "info/topology.hpp"
#include "launch/tools.hpp"

namespace gpuvet::info {
namespace {

/// Every key that is always there, in order.
constexpr std::string_view outline = R"({
  "System": {"system_manufacturer": null, "system_product": null, "os": null, "uname": null,
             "docker": {"docker_client_version": null, "docker_daemon_version": null},
             "kernel_parameters": null, "kernel_modules": null, "dmidecode": null},
  "CPU": {},
  "Memory": {"block_size": null, "total_capacity": null, "channels": null, "type": null, "clock_frequency": null,
             "model": null},
  "Storage": {"file_system": null, "block_device": null, "mapping_bwtween_filesystem_and_blockdevice": null},
  "Network": {"nic": null, "ib": {"ib_device_status": null, "ib_device_info": null}, "ofed_version": null},
  "PCIe": {"pcie_topo": null, "pcie_info": null},
  "Accelerator": {"gpu_count": null, "topo": null},
  "gpuvet": {"format": 1, "version": null, "node": null, "time": null, "driver_version": null, "cuda_version": null,
             "gpus": [], "topology": {"numa_nodes": null, "nics": [], "gpu_to_gpu": [], "gpu_to_nic": []},
             "serials": {"system": null, "board": null, "chassis": null, "memory": null, "disks": null},
             "pci_devices": null, "unread": []}})";

/// Gives why the part stopped early; empty if it did not.
std::string take_part(const launch::ToolResult& result, Json& document) {
  std::string step;
  for (const std::string& line : split(result.output, '\n')) {
    const auto note = parse_json(line);
    if (!note || !note->is_object()) continue;  // A library's chatter, or a line cut off.
    step = note->value("step", step);
    apply_note(*note, document);
  }
  if (result.problem.empty()) return {};
  const std::string said = result.errors.empty() ? "" : ": " + printable(trim(result.errors));
  return fmt::format("gpuvet-info {}{}{}", result.problem, step.empty() ? "" : " while " + step, said);
}

void take_tool(const Tool& tool, const launch::ToolResult& result, const Notes& notes, Collected& collected) {
  if (result.problem.empty() && tool.take(notes, tool.keys.front(), result.output)) return;
  const std::string reason = fmt::format("{} {}", tool.arguments.front(),
                                         result.problem.empty() ? "printed nothing of use" : result.explanation());
  if (result.cut_short) collected.mishaps.push_back(fmt::format("{} {}", join(tool.arguments, " "), result.problem));
  for (const std::string& key : tool.keys) {
    // The first is unread even if a part has filled it, since that has less than the tool's text.
    const bool is_missing = value_at(collected.document, key).is_null();
    if (is_missing) notes.put(key, nullptr);
    if (is_missing || key == tool.keys.front()) notes.unread(key, reason);
  }
}

/// The few of nvidia-smi's fields that name the GPUs, for a machine without it.
Json nvidia_log_from(const Json& section) {
  Json gpus = Json::array();
  for (const Json& gpu : section.at("gpus")) {
    if (gpu.at("uuid").is_null()) continue;
    gpus.push_back({{"product_name", gpu.at("name")},
                    {"serial", gpu.at("serial")},
                    {"uuid", gpu.at("uuid")},
                    {"vbios_version", gpu.at("vbios")},
                    {"board_part_number", gpu.at("part_number")}});
  }
  if (gpus.empty()) return nullptr;
  return {{"driver_version", section.at("driver_version")},
          {"cuda_version", section.at("cuda_version")},
          {"attached_gpus", std::to_string(gpus.size())},
          {"gpu", gpus.size() == 1 ? gpus.front() : gpus}};
}

void finish_accelerator(Json& document) {
  Json& section = document.at("gpuvet");
  Json& accelerator = document.at("Accelerator");
  const bool is_amd = section.contains("gpu_vendor");
  const bool has_nvidia = !section.at("gpus").empty() || !section.at("driver_version").is_null() ||
                          !value_at(accelerator, "nvidia_info").is_null();
  if (has_nvidia && !is_amd) {
    if (accelerator["nvidia_info"].is_null()) accelerator["nvidia_info"] = nvidia_log_from(section);
    if (accelerator["topo"].is_null()) accelerator["topo"] = text_or_null(topology_text(section));
    return;
  }
  // Hardware that is absent is not unread.
  Json amd = Json::object();
  if (is_amd || accelerator.contains("rocm_info")) {
    for (const char* key : {"gpu_count", "topo", "rocm_info"}) amd[key] = accelerator.value(key, Json());
    if (amd["topo"].is_null()) amd["topo"] = text_or_null(topology_text(section));
  }
  accelerator = amd;
  std::erase_if(section.at("unread").get_ref<Json::array_t&>(), [&](const Json& entry) {
    const auto path = split(entry.at("key").get<std::string>(), '/');
    return path.size() > 1 && path[0] == "Accelerator" && !(amd.contains(path[1]) && amd.at(path[1]).is_null());
  });
}

/// So that no key of SuperBench's is null without a reason.
void explain_the_rest(const Notes& notes, const Json& document, const std::map<std::string, std::string>& stopped) {
  const Json keys = Json::parse(outline).flatten();
  for (const auto& item : keys.items()) {
    const std::string key = item.key().substr(1);
    if (key.starts_with("gpuvet/") || !document.contains(Json::json_pointer(item.key()))) continue;
    const auto is_about_it = [&](const Json& entry) { return entry.at("key") == key; };
    if (!value_at(document, key).is_null() || std::ranges::any_of(document.at("gpuvet").at("unread"), is_about_it))
      continue;
    const auto why = stopped.find(split(key, '/').front());
    notes.unread(key, why == stopped.end() ? "this machine does not show it" : why->second);
  }
}

}  // namespace

Collected collect(Seconds limit, launch::Interrupts& interrupts) {
  const std::vector<Tool> tools = tools_for_this_machine();
  std::vector<std::vector<std::string>> commands;
  commands.reserve(parts.size() + tools.size());
  for (const Part& part : parts) commands.push_back({libexec_folder() / "gpuvet-info", std::string(part.name)});
  for (const Tool& tool : tools) commands.push_back(tool.arguments);
  const auto results = launch::run_tools(commands, after(limit), interrupts);

  Collected collected{.document = Json::parse(outline)};
  Json& document = collected.document;
  document["gpuvet"].update({{"version", version()}, {"node", host_name()}, {"time", unix_time()}});
  const Notes notes([&](const Json& note) { apply_note(note, document); });
  std::map<std::string, std::string> stopped;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string section(parts.at(i).name);
    const std::string why = take_part(results[i], document);
    if (why.empty()) continue;
    stopped[section] = why;
    notes.unread(section, why);
    collected.mishaps.push_back(fmt::format("{}: {}", section, why));
  }
  for (std::size_t i = 0; i < tools.size(); ++i) take_tool(tools[i], results[parts.size() + i], notes, collected);
  add_topology(document["gpuvet"]);
  finish_accelerator(document);
  explain_the_rest(notes, document, stopped);
  return collected;
}

}  // namespace gpuvet::info
