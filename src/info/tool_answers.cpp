#include "info/tool_answers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "info/memory.hpp"
#include "info/secrets.hpp"
#include "info/xml.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

/// SuperBench makes a list of the different values of a label that repeats.
void add_value(Json& map, const std::string& label, const Json& value) {
  Json& known = map[label];
  if (known.is_null() || known == value) {
    known = value;
    return;
  }
  if (!known.is_array()) known = Json::array({known});
  if (std::ranges::find(known, value) == known.end()) known.push_back(value);
}

/// Lines of "label: value". One that is followed by lines with more tabs is, as a whole, the label of their map.
Json labelled_lines(const std::string& text) {
  constexpr std::size_t most_tabs = 20;
  const auto tabs = [&](const std::string& line) { return std::min(line.find_first_not_of('\t'), most_tabs); };
  std::vector<std::string> lines;
  for (const std::string& line : split(text, '\n')) {
    if (line.find(':') != std::string::npos) {
      lines.push_back(line);
    } else if (!lines.empty() && !trim(line).empty()) {
      lines.back().append(",").append(trim(line));  // ibv_devinfo lists flags one to a line.
    }
  }
  Json map = Json::object();
  std::vector<std::pair<std::size_t, Json::json_pointer>> open{{0, Json::json_pointer()}};
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    while (open.back().first > tabs(lines[i])) open.pop_back();
    if (i + 1 < lines.size() && tabs(lines[i + 1]) > tabs(lines[i])) {
      open.emplace_back(tabs(lines[i]) + 1, open.back().second / std::string(trim(line)));
      map[open.back().second] = Json::object();
    } else {
      add_value(map[open.back().second], std::string(trim(line.substr(0, line.find(':')))),
                trim(line.substr(line.find(':') + 1)));
    }
  }
  return map;
}

bool put_if_any(const Notes& notes, const std::string& key, const Json& value) {
  const bool any = value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty();
  if (any) notes.put(key, value);
  return any;
}

bool as_text(const Notes& notes, const std::string& key, const std::string& output) {
  return put_if_any(notes, key, output);
}

bool as_line(const Notes& notes, const std::string& key, const std::string& output) {
  return put_if_any(notes, key, trim(output));
}

bool as_map(const Notes& notes, const std::string& key, const std::string& output) {
  return put_if_any(notes, key, labelled_lines(output));
}

/// "Docker version 24.0.7, build afdd53b".
bool as_docker_version(const Notes& notes, const std::string& key, const std::string& output) {
  const auto words = split(trim(output), ' ');
  return words.size() > 2 && words[1] == "version" && put_if_any(notes, key, split(words[2], ',').front());
}

bool as_pci_details(const Notes& notes, const std::string& key, const std::string& output) {
  if (output.find("<access denied>") != std::string::npos) notes.unread(key, "only root may read the capabilities");
  return as_text(notes, key, output);
}

bool as_firmware_table(const Notes& notes, const std::string& key, const std::string& output) {
  std::vector<Dimm> dimms;
  int slots = 0;
  Json speeds = Json::object();
  for (auto start = output.find("Handle 0x"); start != std::string::npos;) {
    const auto end = output.find("\nHandle 0x", start + 1);
    const std::string record = output.substr(start, end - start);
    start = end;
    const auto field = [&](const std::string& label) { return machine::value_of(record, '\t' + label); };
    if (record.find("DMI type 4,") != std::string::npos) {
      for (const char* label : {"Max Speed", "Current Speed"}) {
        if (!field(label).empty()) add_value(speeds, label, field(label));
      }
    }
    if (record.find("DMI type 17,") == std::string::npos) continue;
    ++slots;
    if (field("Size").starts_with("No Module")) continue;
    dimms.push_back({field("Locator"), field("Size"), field("Type"), field("Speed"), field("Manufacturer"),
                     field("Part Number"), field("Serial Number")});
  }
  for (const auto& [label, value] : speeds.items()) notes.put("CPU/" + label, value);
  put_dimms(notes, dimms, slots);
  // It exits with 0 on a machine that has no table.
  return output.find("Handle 0x") != std::string::npos && as_line(notes, key, public_dmidecode(output));
}

bool as_nvidia_log(const Notes& notes, const std::string& key, const std::string& output) {
  Json log = value_at(xml_to_json(output).value_or(Json()), "nvidia_smi_log");
  if (!log.is_object()) return false;
  // A process's name can be its whole command line, tokens included, and is no fact about the machine.
  const auto drop_processes = [](Json& gpu) {
    if (gpu.contains("processes")) gpu["processes"] = nullptr;
  };
  if (log.contains("gpu")) {
    drop_processes(log["gpu"]);
    for (Json& gpu : log["gpu"]) drop_processes(gpu);
  }
  put_if_any(notes, "Accelerator/gpu_count", log.value("attached_gpus", Json()));
  return put_if_any(notes, key, log);
}

bool as_rocm_cards(const Notes& notes, const std::string& key, const std::string& output) {
  const Json answer = parse_json(output).value_or(Json());
  if (!answer.is_object()) return false;
  int cards = 0;
  for (const auto& item : answer.items()) cards += item.key().starts_with("card") ? 1 : 0;
  notes.put("Accelerator/gpu_count", cards);
  return put_if_any(notes, key, answer);
}

}  // namespace

std::vector<Tool> tools_for_this_machine() {
  std::vector<Tool> tools{
      {{"lscpu"}, {"CPU"}, as_map},
      {{"dmidecode"},
       {"System/dmidecode", "CPU/Max Speed", "CPU/Current Speed", "Memory/channels", "Memory/type",
        "Memory/clock_frequency", "Memory/model", "gpuvet/serials/memory"},
       as_firmware_table},
      // `docker version` would start a daemon that waits on its socket, or reach one on another host.
      {{"docker", "--version"}, {"System/docker/docker_client_version"}, as_docker_version},
      {{"dockerd", "--version"}, {"System/docker/docker_daemon_version"}, as_docker_version},
      {{"ofed_info", "-s"}, {"Network/ofed_version"}, as_line},
      {{"lspci", "-t", "-vvv"}, {"PCIe/pcie_topo"}, as_text},
      {{"lspci", "-vvv"}, {"PCIe/pcie_info"}, as_pci_details}};
  if (!machine::names_in(machine::system_path("/sys/class/infiniband")).empty()) {
    tools.push_back({{"ibv_devinfo", "-v"}, {"Network/ib/ib_device_info"}, as_map});
  }
  if (machine::is_present(machine::system_path("/dev/kfd"))) {
    tools.push_back({{"rocm-smi", "-a", "--showmeminfo", "vram", "--json"}, {"Accelerator/rocm_info"}, as_rocm_cards});
    tools.push_back({{"rocm-smi", "--showtopo"}, {"Accelerator/topo"}, as_text});
  }
  tools.insert(tools.end(),
               {{{"nvidia-smi", "-q", "-x"}, {"Accelerator/nvidia_info"}, as_nvidia_log},
                {{"nvidia-smi", "topo", "-m"}, {"Accelerator/topo"}, as_text},
                {{"nvidia-container-runtime", "--version"}, {"Accelerator/nvidia-container-runtime_version"}, as_line},
                {{"nv-fabricmanager", "--version"}, {"Accelerator/nvidia-fabricmanager_version"}, as_line}});
  return tools;
}

}  // namespace gpuvet::info
