// A stand-in for the part of libcuda.so.1 that lists devices. It runs no work.

#include <functional>
#include <sstream>
#include <vector>

#include "fake_machine.hpp"

namespace {

using fake::Json;

constexpr int invalid_value = 1;
constexpr int no_device = 100;
constexpr int invalid_device = 101;

/// A slice takes from its card whatever it does not state.
Json slice_of(const Json& card, const Json& slice) {
  Json device = card;
  device.update(slice);
  device["card_uuid"] = card.at("uuid");
  return device;
}

std::vector<Json> named_by(const std::string& entry, const std::vector<Json>& cards) {
  std::vector<Json> matches;
  for (std::size_t index = 0; index < cards.size() && !entry.empty(); ++index) {
    const Json& card = cards[index];
    if (entry == std::to_string(index) || card.at("uuid").get<std::string>().starts_with(entry))
      matches.push_back(card);
    for (const Json& slice : card.value("slices", Json::array())) {
      if (slice.at("uuid").get<std::string>().starts_with(entry)) matches.push_back(slice_of(card, slice));
    }
  }
  return matches;
}

std::vector<Json> selected(const Json& machine) {
  std::vector<Json> cards;
  for (const Json& position : machine.at("cuda_order")) {
    const Json& card = machine.at("gpus").at(position.get<std::size_t>());
    if (card.value("in_cuda", true)) cards.push_back(card);
  }
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  if (variable == nullptr) return cards;
  std::vector<Json> devices;
  std::istringstream entries(variable);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::vector<Json> matches = named_by(entry, cards);
    if (matches.size() != 1) break;
    devices.push_back(matches.front());
  }
  return devices;
}

/// The first MIG slice hides every other device.
std::vector<Json> visible(const Json& machine) {
  std::vector<Json> devices;
  for (const Json& device : selected(machine)) {
    if (device.contains("card_uuid")) return {device};
    if (!device.contains("slices")) {
      devices.push_back(device);
    } else if (!device.at("slices").empty()) {
      return {slice_of(device, device.at("slices").front())};
    }
  }
  return devices;
}

int on_device(const char* function, int ordinal, const std::function<void(const Json&)>& answer) {
  const Json machine = fake::read_machine();
  if (const int status = fake::forced_status(machine, function)) return status;
  const std::vector<Json> devices = visible(machine);
  if (static_cast<std::size_t>(ordinal) >= devices.size()) return invalid_device;
  const Json& device = devices[static_cast<std::size_t>(ordinal)];
  if (const int status = fake::forced_status(device, function)) return status;
  try {
    answer(device);
  } catch (const Json::exception&) {
    return invalid_value;
  }
  return 0;
}

void write_uuid(std::string text, unsigned char* bytes) {
  text.erase(0, 4);
  std::erase(text, '-');
  for (std::size_t i = 0; i < 16; ++i)
    bytes[i] = static_cast<unsigned char>(std::stoi(text.substr(2 * i, 2), nullptr, 16));
}

int attribute_of(const Json& device, int attribute) {
  switch (attribute) {
    case 13:
      return device.at("max_sm_clock_mhz").get<int>() * 1000;
    case 16:
      return device.at("sm_count");
    case 20:
      return device.at("compute_mode");
    case 32:
      return device.at("ecc_enabled").get<bool>() ? 1 : 0;
    case 36:
      return device.at("max_memory_clock_mhz").get<int>() * 1000;
    case 37:
      return device.at("memory_bus_bits");
    case 75:
      return device.at("compute_capability").get<int>() / 10;
    case 76:
      return device.at("compute_capability").get<int>() % 10;
    default:
      return 0;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) {
  const Json machine = fake::read_machine();
  if (const int status = fake::forced_status(machine, __func__)) return status;
  return visible(machine).empty() ? no_device : 0;
}

int cuDriverGetVersion(int* version) {
  const Json machine = fake::read_machine();
  *version = machine.at("cuda_version");
  return fake::forced_status(machine, __func__);
}

int cuGetErrorString(int status, const char** text) {
  constexpr int system_not_ready = 802;
  *text = status == system_not_ready ? "system not yet initialized" : nullptr;
  return *text != nullptr ? 0 : invalid_value;
}

int cuDeviceGetCount(int* count) {
  const Json machine = fake::read_machine();
  *count = static_cast<int>(visible(machine).size());
  return fake::forced_status(machine, __func__);
}

int cuDeviceGet(int* device, int ordinal) {
  return on_device(__func__, ordinal, [&](const Json&) { *device = ordinal; });
}

int cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
  return on_device(__func__, device, [&](const Json& gpu) { write_uuid(gpu.at("uuid"), uuid); });
}

int cuDeviceGetUuid(unsigned char* uuid, int device) {
  return on_device(__func__, device,
                   [&](const Json& gpu) { write_uuid(gpu.value("card_uuid", gpu.at("uuid")), uuid); });
}

int cuDeviceGetName(char* name, int size, int device) {
  return on_device(__func__, device,
                   [&](const Json& gpu) { fake::copy_text(gpu.at("name"), name, static_cast<std::size_t>(size)); });
}

int cuDeviceGetPCIBusId(char* id, int size, int device) {
  return on_device(__func__, device,
                   [&](const Json& gpu) { fake::copy_text(gpu.at("bus_id"), id, static_cast<std::size_t>(size)); });
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return on_device(__func__, device, [&](const Json& gpu) {
    *bytes = gpu.at("memory_bytes").get<std::size_t>() - gpu.value("reserved_memory_bytes", std::size_t{0});
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return on_device(__func__, device, [&](const Json& gpu) { *value = attribute_of(gpu, attribute); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
