#include <fmt/format.h>

#include <algorithm>

#include "info/parts.hpp"
#include "machine/amd_cards.hpp"
#include "machine/kernel_driver.hpp"
#include "machine/nvml.hpp"
#include "machine/nvml_device.hpp"
#include "machine/pci_bus.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::ask;
using machine::DriverText;
using machine::Nvml;

/// The functions that nothing else in gpuvet needs.
struct IdentityQueries {
  using Text = Nvml::Query<char*, unsigned>;

  const machine::DriverLibrary& library;
  Text vbios{library, {"nvmlDeviceGetVbiosVersion"}};
  Text part_number{library, {"nvmlDeviceGetBoardPartNumber"}};
  Nvml::Query<unsigned*> module_id{library, {"nvmlDeviceGetModuleId"}};
  Nvml::Query<unsigned, nvmlEnableState_t*> link_state{library, {"nvmlDeviceGetNvLinkState"}};
  Nvml::Query<unsigned, nvmlIntNvLinkDeviceType_t*> far_kind{library, {"nvmlDeviceGetNvLinkRemoteDeviceType"}};
  Nvml::Query<unsigned, nvmlPciInfo_t*> far_place{library, {"nvmlDeviceGetNvLinkRemotePciInfo_v2"}};
};

/// The active links, counted by their far end: "switch", a PCI address, or "unknown".
Json nvlinks(const Notes& notes, const std::string& key, const IdentityQueries& queries, nvmlDevice_t device) {
  Json ends = Json::object();
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
    nvmlEnableState_t state{};
    const nvmlReturn_t status = queries.link_state(device, link, &state);
    if (status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_INVALID_ARGUMENT) continue;
    if (status != NVML_SUCCESS) {
      notes.unread(key, machine::describe(status));
      return nullptr;
    }
    if (state != NVML_FEATURE_ENABLED) continue;
    std::string end = "switch";
    if (ask<nvmlIntNvLinkDeviceType_t>(queries.far_kind, device, link) != NVML_NVLINK_DEVICE_TYPE_SWITCH) {
      const auto place = ask<nvmlPciInfo_t>(queries.far_place, device, link);
      end = place ? machine::sysfs_address(std::data(place->busId)) : "";
    }
    if (end.empty()) end = "unknown";
    ends[end] = ends.value(end, 0) + 1;
  }
  return ends;
}

void read_gpu(const Notes& notes, const Nvml& nvml, unsigned index) {
  const std::string key = fmt::format("gpuvet/gpus/{}", index);
  notes.step(fmt::format("reading GPU {} through NVML", index));
  notes.put(key, {{"index", index}});
  const machine::NvmlDevice device = read_nvml_device(
      nvml, index, [&](const std::string& address) { notes.put(key + "/pci_address", text_or_null(address)); });
  const auto handle = ask<nvmlDevice_t>(nvml.by_index, index);
  if (!device.answered() || !handle) return notes.unread(key, device.answered() ? "NVML has lost it" : device.reason);

  notes.put(key + "/uuid", device.gpu.uuid);
  notes.put(key + "/memory_bytes", json_or_null(device.gpu.memory_bytes));
  if (!device.gpu.memory_bytes) notes.unread(key + "/memory_bytes", "NVML does not tell it");
  Json slices = Json::array();
  for (const machine::Gpu& slice : device.slices) slices.push_back({{"uuid", slice.uuid}, {"name", slice.name}});
  notes.put(key + "/mig_slices", slices);

  const auto put_text = [&](const char* name, const auto& query) {
    DriverText text;
    const nvmlReturn_t status = query(*handle, text.data(), DriverText::capacity);
    if (status != NVML_SUCCESS) return notes.unread(key + '/' + name, machine::describe(status));
    notes.put(key + '/' + name, text.str());
  };
  const IdentityQueries queries{nvml.library};
  put_text("name", nvml.name);
  put_text("serial", nvml.serial);
  put_text("part_number", queries.part_number);
  put_text("vbios", queries.vbios);
  unsigned module = 0;
  if (const nvmlReturn_t status = queries.module_id(*handle, &module); status == NVML_SUCCESS) {
    notes.put(key + "/module_id", module);
  } else {
    notes.unread(key + "/module_id", machine::describe(status));
  }
  notes.put(key + "/nvlinks", nvlinks(notes, key + "/nvlinks", queries, *handle));
}

std::string peer_memory_version() {
  for (const char* module : {"nv_peer_mem", "nvidia_peermem"}) {
    std::string release = machine::read_value(machine::system_path("/sys/module") / module / "version");
    if (!release.empty()) return release;
  }
  return {};
}

void read_amd_gpu(const Notes& notes, const std::string& key, const machine::AmdCard& card) {
  notes.step(fmt::format("reading the GPU at {} through amdgpu", card.address));
  notes.put(key, {{"name", card.name}, {"pci_address", card.address}, {"nvlinks", Json::object()}});
  if (card.nodes.empty()) {
    notes.unread(key, card.driver == "amdgpu" ? "amdgpu does not offer it to this process" : "amdgpu has not taken it");
  } else {
    const machine::AmdNode& node = card.nodes.front();
    notes.put(key + "/index", node.index);
    notes.put(key + "/uuid", card.uuid);
    notes.put(key + "/architecture", text_or_null(node.architecture));
    notes.put(key + "/xgmi_hive", text_or_null(node.hive));
  }
  if (card.driver != "amdgpu") return;
  const auto put_file = [&](const std::string& name, const char* file) {
    notes.put(key + name, notes.file(key + name, fs::path("/sys/bus/pci/devices") / card.address / file));
  };
  put_file("/serial", "serial_number");
  put_file("/part_number", "product_number");
  put_file("/vbios", "vbios_version");
  notes.put(key + "/memory_bytes", json_or_null(machine::read_integer(card.folder / "mem_info_vram_total")));
}

void read_amd_gpus(const Notes& notes) {
  const std::vector<machine::AmdCard> cards = machine::amd_cards();
  notes.put("gpuvet/gpu_vendor", "amd");
  notes.put("gpuvet/driver_version", text_or_null(machine::amdgpu_version()));
  notes.put("Accelerator/gpu_count", std::ranges::count(cards, "amdgpu", &machine::AmdCard::driver));
  for (std::size_t place = 0; place < cards.size(); ++place) {
    read_amd_gpu(notes, fmt::format("gpuvet/gpus/{}", place), cards[place]);
  }
}

}  // namespace

void read_gpus(const Notes& notes) {
  if (machine::gpu_vendor() == machine::Vendor::amd) return read_amd_gpus(notes);
  notes.put("Accelerator/nv_peer_mem_version", peer_memory_version());
  notes.step("reading the driver's files in /proc");
  notes.put("gpuvet/driver_version", text_or_null(machine::read_kernel_driver().version));

  notes.step("starting NVML");
  const Nvml nvml;
  if (!nvml.problem().empty()) return notes.unread("Accelerator/gpu_count", nvml.problem());
  if (const std::string release = machine::ask_text(nvml.driver_version); !release.empty()) {
    notes.put("gpuvet/driver_version", release);
  }
  if (const auto cuda = machine::unless_zero(ask<int>(nvml.cuda_version))) {
    notes.put("gpuvet/cuda_version", fmt::format("{}.{}", *cuda / 1000, *cuda % 1000 / 10));
  }
  unsigned count = 0;
  if (const nvmlReturn_t status = nvml.count(&count); status != NVML_SUCCESS) {
    return notes.unread("Accelerator/gpu_count", machine::describe(status));
  }
  notes.put("Accelerator/gpu_count", std::to_string(count));
  for (unsigned index = 0; index < count; ++index) read_gpu(notes, nvml, index);
  notes.step("letting go of NVML");
}

}  // namespace gpuvet::info
