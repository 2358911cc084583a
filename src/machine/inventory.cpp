#include "machine/inventory.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"

namespace gpuvet::machine {
namespace {

constexpr std::array<std::pair<GpuState, std::string_view>, 6> state_names{{
    {GpuState::withheld, "withheld"},
    {GpuState::vfio, "vfio"},
    {GpuState::other, "other"},
    {GpuState::unclaimed, "unclaimed"},
    {GpuState::lost, "lost"},
    {GpuState::unusable, "unusable"},
}};

GpuState state_named(const std::string& text) {
  for (const auto& [state, name] : state_names) {
    if (name == text) return state;
  }
  // Skipping it, as readers do with unknown keys, could hide a fault.
  throw InputError("the inventory has a GPU in the unknown state '" + printable(text) + "'");
}

std::string_view gpu_state_name(GpuState state) {
  return std::ranges::find(state_names, state, &decltype(state_names)::value_type::first)->second;
}

template <class T, class Write>
Json list_json(const std::vector<T>& items, Write write) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(write(item));
  return list;
}

template <class T>
std::vector<T> list_from(const Json& list, T (*read)(const Json&)) {
  std::vector<T> items;
  for (const Json& item : list.get_ref<const Json::array_t&>()) items.push_back(read(item));
  return items;
}

Json link_json(const PcieLink& link) {
  return {{"generation", json_or_null(link.generation)}, {"width", json_or_null(link.width)}};
}

PcieLink link_from(const Json& gpu, const char* key) {
  const Json link = gpu.value(key, Json::object());
  // The judge adds to these, so they must stay far from an int's ends.
  return {.generation = optional_integer<std::int16_t>(link, "generation"),
          .width = optional_integer<std::int16_t>(link, "width")};
}

Json gpu_json(const Gpu& gpu) {
  Json object;
  object["uuid"] = gpu.uuid;
  object["parent_uuid"] = gpu.parent_uuid;
  object["name"] = gpu.name;
  object["serial"] = gpu.serial;
  if (!gpu.vbios.empty()) object["vbios"] = gpu.vbios;
  if (!gpu.architecture.empty()) object["architecture"] = gpu.architecture;
  object["pci_address"] = gpu.pci_address;
  object["index"] = json_or_null(gpu.index);
  object["compute_capability"] = json_or_null(gpu.compute_capability);
  object["sm_count"] = json_or_null(gpu.sm_count);
  object["max_sm_clock_mhz"] = json_or_null(gpu.max_sm_clock_mhz);
  object["max_memory_clock_mhz"] = json_or_null(gpu.max_memory_clock_mhz);
  object["memory_bus_bits"] = json_or_null(gpu.memory_bus_bits);
  object["memory_bytes"] = json_or_null(gpu.memory_bytes);
  object["used_memory_bytes"] = json_or_null(gpu.used_memory_bytes);
  object["ecc_enabled"] = json_or_null(gpu.ecc_enabled);
  object["power_limit_w"] = json_or_null(gpu.power_limit_w);
  object["default_power_limit_w"] = json_or_null(gpu.default_power_limit_w);
  object["utilization_percent"] = json_or_null(gpu.utilization_percent);
  object["processes"] = list_json(gpu.processes, [](const GpuProcess& process) { return gpuvet::to_json(process); });
  object["card_link"] = link_json(gpu.card_link);
  object["slot_link"] = link_json(gpu.slot_link);
  object["upstream_link"] = link_json(gpu.upstream_link);
  object["numa_node"] = json_or_null(gpu.numa_node);
  return object;
}

Gpu gpu_from(const Json& object) {
  return {.uuid = object.at("uuid").get<std::string>(),
          .parent_uuid = field_or<std::string>(object, "parent_uuid"),
          .name = field_or<std::string>(object, "name"),
          .serial = field_or<std::string>(object, "serial"),
          .pci_address = field_or<std::string>(object, "pci_address"),
          .index = optional_integer<int>(object, "index"),
          .compute_capability = optional_integer<int>(object, "compute_capability"),
          .sm_count = optional_integer<int>(object, "sm_count"),
          .max_sm_clock_mhz = optional_field<double>(object, "max_sm_clock_mhz"),
          .max_memory_clock_mhz = optional_field<double>(object, "max_memory_clock_mhz"),
          .memory_bus_bits = optional_integer<int>(object, "memory_bus_bits"),
          .memory_bytes = optional_integer<std::uint64_t>(object, "memory_bytes"),
          .used_memory_bytes = optional_integer<std::uint64_t>(object, "used_memory_bytes"),
          .ecc_enabled = optional_field<bool>(object, "ecc_enabled"),
          .power_limit_w = optional_field<double>(object, "power_limit_w"),
          .default_power_limit_w = optional_field<double>(object, "default_power_limit_w"),
          .utilization_percent = optional_field<double>(object, "utilization_percent"),
          .processes = list_from(object.value("processes", Json::array()), gpu_process_from_json),
          .card_link = link_from(object, "card_link"),
          .slot_link = link_from(object, "slot_link"),
          .upstream_link = link_from(object, "upstream_link"),
          .numa_node = optional_integer<int>(object, "numa_node"),
          .vbios = field_or<std::string>(object, "vbios"),
          .architecture = field_or<std::string>(object, "architecture")};
}

Json absent_json(const AbsentGpu& gpu) {
  return {{"state", gpu_state_name(gpu.state)},
          {"pci_address", gpu.pci_address},
          {"uuid", gpu.uuid},
          {"detail", gpu.detail}};
}

AbsentGpu absent_from(const Json& object) {
  return {.state = state_named(object.at("state").get<std::string>()),
          .pci_address = field_or<std::string>(object, "pci_address"),
          .uuid = field_or<std::string>(object, "uuid"),
          .detail = field_or<std::string>(object, "detail")};
}

Json adapter_json(const Adapter& adapter) {
  return {{"name", adapter.name},
          {"port", adapter.port},
          {"is_infiniband", adapter.is_infiniband},
          {"model", adapter.model},
          {"rate_gbit", json_or_null(adapter.rate_gbit)},
          {"pci_address", adapter.pci_address},
          {"link", link_json(adapter.link)},
          {"card_link", link_json(adapter.card_link)},
          {"numa_node", json_or_null(adapter.numa_node)}};
}

Adapter adapter_from(const Json& object) {
  return {.name = object.at("name").get<std::string>(),
          .port = optional_integer<int>(object, "port").value_or(1),
          .is_infiniband = field_or(object, "is_infiniband", true),
          .model = field_or<std::string>(object, "model"),
          .rate_gbit = optional_field<double>(object, "rate_gbit"),
          .pci_address = field_or<std::string>(object, "pci_address"),
          .link = link_from(object, "link"),
          .card_link = link_from(object, "card_link"),
          .numa_node = optional_integer<int>(object, "numa_node")};
}

Json host_json(const Host& host) {
  return {{"cpu_model", host.cpu_model},
          {"usable_cpus", host.usable_cpus},
          {"usable_memory_bytes", json_or_null(host.usable_memory_bytes)},
          {"is_virtual", host.is_virtual},
          {"kernel", host.kernel}};
}

Host host_from(const Json& object) {
  return {.cpu_model = field_or<std::string>(object, "cpu_model"),
          .usable_cpus = optional_integer<int>(object, "usable_cpus").value_or(1),
          .usable_memory_bytes = optional_integer<std::uint64_t>(object, "usable_memory_bytes"),
          .is_virtual = field_or(object, "is_virtual", false),
          .kernel = field_or<std::string>(object, "kernel")};
}

Json driver_json(const Driver& driver) {
  Json object{{"installed", driver.installed},
              {"version", driver.version},
              {"cuda_version", json_or_null(driver.cuda_version)},
              {"nvml_problem", driver.nvml_problem},
              {"cuda_problem", driver.cuda_problem}};
  if (!driver.cuda_problem.empty()) object["lacks_cuda_library"] = driver.lacks_cuda_library;
  if (driver.vendor == Vendor::amd) object["vendor"] = "amd";
  return object;
}

Driver driver_from(const Json& object) {
  const auto cuda_problem = field_or<std::string>(object, "cuda_problem");
  // The run folders of earlier releases have only the loader's words.
  const bool names_library = cuda_problem.find("libcuda.so") != std::string::npos;
  return {.installed = field_or(object, "installed", false),
          .version = field_or<std::string>(object, "version"),
          .cuda_version = optional_integer<int>(object, "cuda_version"),
          .nvml_problem = field_or<std::string>(object, "nvml_problem"),
          .cuda_problem = cuda_problem,
          .lacks_cuda_library = field_or(object, "lacks_cuda_library", names_library),
          .vendor = field_or<std::string>(object, "vendor") == "amd" ? Vendor::amd : Vendor::nvidia};
}

}  // namespace

const Gpu* Inventory::find_gpu(const std::string& uuid) const {
  const auto found = std::ranges::find(gpus, uuid, &Gpu::uuid);
  return found == gpus.end() ? nullptr : &*found;
}

Json to_json(const Inventory& inventory) {
  return {{"node", inventory.node},
          {"host", host_json(inventory.host)},
          {"driver", driver_json(inventory.driver)},
          {"libraries", inventory.libraries},
          {"gpus", list_json(inventory.gpus, gpu_json)},
          {"absent", list_json(inventory.absent, absent_json)},
          {"adapters", list_json(inventory.adapters, adapter_json)},
          {"unfinished", inventory.unfinished}};
}

Inventory inventory_from_json(const Json& document) {
  try {
    return {.node = document.at("node").get<std::string>(),
            .host = host_from(document.value("host", Json::object())),
            .driver = driver_from(document.value("driver", Json::object())),
            .gpus = list_from(document.at("gpus"), gpu_from),
            .absent = list_from(document.value("absent", Json::array()), absent_from),
            .unfinished = field_or<std::string>(document, "unfinished"),
            .libraries = field_or<std::map<std::string, std::string>>(document, "libraries"),
            .adapters = list_from(document.value("adapters", Json::array()), adapter_from)};
  } catch (const Json::exception& error) {
    throw InputError(std::string("the inventory is malformed: ") + error.what());
  }
}

}  // namespace gpuvet::machine
