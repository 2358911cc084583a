#include "machine/amd_nodes.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// Zero if absent, which is also what KFD writes for what it does not know. IDs take all 64 bits.
std::uint64_t kfd_number(const std::string& properties, const char* key) {
  const std::string text = value_of(properties, key);
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string kfd_address(const std::string& properties) {
  const std::uint64_t place = kfd_number(properties, "location_id");
  const std::string device =
      fmt::format("{:04x}:{:02x}:{:02x}.", kfd_number(properties, "domain"), place >> 8U, (place >> 3U) & 0x1fU);
  const std::string stated = device + std::to_string(place & 7U);
  // A partition has its own number where the function would be.
  return link_name(system_path("/sys/bus/pci/devices") / stated / "driver") == "amdgpu" ? stated : device + '0';
}

AmdNode describe_kfd_node(const fs::path& folder, const std::string& properties) {
  AmdNode node{.pci_address = kfd_address(properties), .gpu_id = read_value(folder / "gpu_id")};
  if (const auto id = kfd_number(properties, "unique_id")) node.uuid = fmt::format("GPU-{:016x}", id);
  if (const auto hive = kfd_number(properties, "hive_id")) node.hive = fmt::format("{:016x}", hive);
  // 90010 is gfx90a.
  if (const auto target = kfd_number(properties, "gfx_target_version")) {
    node.architecture = fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  }
  if (const auto in_unit = kfd_number(properties, "simd_per_cu")) {
    node.compute_units = static_cast<int>(kfd_number(properties, "simd_count") / in_unit);
  }
  if (const auto mhz = kfd_number(properties, "max_engine_clk_fcompute")) node.max_clock_mhz = static_cast<double>(mhz);
  for (const std::string& bank : names_in(folder / "mem_banks")) {
    const auto bytes = kfd_number(read_value(folder / "mem_banks" / bank / "properties"), "size_in_bytes");
    if (bytes > 0) node.memory_bytes = node.memory_bytes.value_or(0) + bytes;
  }
  return node;
}

/// Indices into `offered`, or starts of UUIDs, up to the first entry that names no single GPU.
std::vector<AmdNode*> chosen_by(const std::string& list, const std::vector<AmdNode*>& offered, bool repeat_ends_it) {
  std::vector<AmdNode*> chosen;
  for (const std::string& entry : split(list, ',')) {
    const std::string name = lower_case(trim(entry));
    std::vector<AmdNode*> named;
    for (std::int64_t place = 0; AmdNode * node : offered) {
      const bool by_uuid = name.size() > std::string_view("gpu-").size() && lower_case(node->uuid).starts_with(name);
      if (parse_integer(name) == place++ || by_uuid) named.push_back(node);
    }
    if (named.size() != 1) break;
    if (std::ranges::count(chosen, named.front()) == 0) {
      chosen.push_back(named.front());
    } else if (repeat_ends_it) {
      break;
    }
  }
  return chosen;
}

void number_visible_nodes(std::vector<AmdNode>& nodes) {
  std::vector<AmdNode*> visible;
  visible.reserve(nodes.size());
  for (AmdNode& node : nodes) visible.push_back(&node);
  const auto& [of_rocm, of_hip, of_cuda] = amd_visibility_variables;
  if (const auto list = environment_variable(of_rocm)) visible = chosen_by(*list, visible, true);
  if (const auto list = environment_variable(environment_variable(of_hip) ? of_hip : of_cuda)) {
    visible = chosen_by(*list, visible, false);
  }
  for (int ordinal = 0; AmdNode * node : visible) node->ordinal = ordinal++;
}

}  // namespace

std::vector<AmdNode> read_amd_nodes() {
  if (!why_closed("/dev/kfd").empty()) return {};
  const fs::path topology = system_path("/sys/class/kfd/kfd/topology/nodes");
  std::vector<std::string> names = names_in(topology);
  std::ranges::sort(names, {}, [](const std::string& name) { return parse_integer(name); });
  std::vector<AmdNode> nodes;
  for (const std::string& name : names) {
    // A CPU has no SIMDs, and the file of a GPU that a cgroup withholds cannot be read.
    const std::string properties = read_value(topology / name / "properties");
    if (kfd_number(properties, "simd_count") == 0) continue;
    if (!why_closed(fmt::format("/dev/dri/renderD{}", kfd_number(properties, "drm_render_minor"))).empty()) continue;
    nodes.push_back(describe_kfd_node(topology / name, properties));
    nodes.back().index = static_cast<int>(nodes.size()) - 1;
  }
  number_visible_nodes(nodes);
  return nodes;
}

std::string why_closed(const std::string& device_file) {
  // access(2) consults the device cgroup as open(2) does, without waking the GPU.
  if (::access(system_path(device_file).c_str(), R_OK | W_OK) == 0) return {};
  return errno == ENOENT ? device_file + " is absent" : "we are not permitted to open " + device_file;
}

std::optional<std::vector<GpuProcess>> amd_processes(const AmdNode& node) {
  const fs::path folder = system_path("/sys/class/kfd/kfd/proc");
  if (!is_present(folder)) return std::nullopt;
  std::vector<GpuProcess> processes;
  for (const std::string& name : names_in(folder)) {
    // Every process that has started ROCm has this file for every GPU that it can see.
    const std::int64_t bytes = read_integer(folder / name / ("vram_" + node.gpu_id)).value_or(0);
    const auto pid = parse_integer(name);
    if (!pid || bytes <= 0) continue;
    processes.push_back({.pid = *pid,
                         .name = in_first_pid_namespace() ? read_value(system_path("/proc") / name / "comm") : "",
                         .memory_bytes = static_cast<std::uint64_t>(bytes)});
  }
  return processes;
}

}  // namespace gpuvet::machine
