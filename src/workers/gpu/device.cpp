#include "workers/gpu/device.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "machine/amd_cards.hpp"
#include "machine/numa.hpp"
#include "workers/gpu/check.hpp"
#include "workers/sdk/device_parameter.hpp"

namespace gpuvet::gpu {
namespace {

constexpr std::size_t prefix_length = std::string_view("GPU-").size();

#ifdef GPUVET_HIP
/// It has no compute capability and no pin rate: HIP's numbers for those do not mean what CUDA's do.
Device describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read a GPU's properties");
  const std::string slot =
      fmt::format("{:04x}:{:02x}:{:02x}.", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  Device device{.ordinal = ordinal,
                .label = ordinal,
                .uuid = "GPU-" + slot + '0',
                .sm_count = properties.multiProcessorCount,
                .numa_node = machine::numa_node_of(slot + '0')};
  for (const auto& [card, node] : machine::visible_amd_gpus()) {
    // Only their order tells the partitions of a card apart.
    if (card.address.starts_with(slot) && (card.nodes.size() == 1 || node.ordinal == ordinal)) device.uuid = node.uuid;
  }
  return device;
}
#else
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  int position = 0;
  for (const char byte : uuid.bytes) {
    if (position == 0 || (position >= 4 && position <= 10 && position % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++position;
  }
  return text;
}

Device describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read a GPU's properties");
  int memory_khz = 0;
  check(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, ordinal), "read the memory clock");
  const double pin_rate = 2.0 * memory_khz * 1e3 * properties.memoryBusWidth / 8 / giga;
  return {.ordinal = ordinal,
          .label = ordinal,
          .uuid = uuid_text(properties.uuid),
          .compute_capability = (properties.major * 10) + properties.minor,
          .sm_count = properties.multiProcessorCount,
          .pin_rate_gbps = pin_rate > 0 ? std::optional(pin_rate) : std::nullopt,
          .numa_node = machine::numa_node_of(fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                                                         properties.pciBusID, properties.pciDeviceID))};
}
#endif

Device find_device(const std::vector<Device>& visible, const std::string& name) {
  std::vector<std::string> valid;
  for (const auto& device : visible) {
    const bool by_uuid = name.size() > prefix_length && !parse_integer(name) &&
                         device.uuid.substr(prefix_length).starts_with(lower_case(name.substr(prefix_length)));
    if (by_uuid || parse_integer(name) == device.ordinal) return device;
    valid.push_back(parse_integer(name) ? std::to_string(device.ordinal) : device.uuid);
  }
  throw sdk::JobError(return_code::device_not_found, unknown_name("device", name, valid));
}

}  // namespace

ParameterSpec device_parameter() { return sdk::device_parameter(); }

ParameterSpec devices_parameter() {
  return {.name = "devices",
          .help =
              "The GPUs, by index or UUID; empty, all. A list that repeats a GPU is numbered by position, and "
              "runs the peer paths on one card.",
          .type = ParameterType::device,
          .default_value = Json::array(),
          .list = true};
}

std::vector<Device> visible_devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find a GPU");
  std::vector<Device> devices;
  devices.reserve(static_cast<std::size_t>(count));
  for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  return devices;
}

Device chosen_device(sdk::Job& job, int local_rank) {
  const auto visible = visible_devices();
  const std::string own = std::to_string(visible.size() == 1 ? 0 : local_rank);
  Device device = find_device(visible, job.find<std::string>("device").value_or(own));
  device.uuid = job.watch(device.uuid);
  make_current(device);
  return device;
}

std::vector<Device> chosen_devices(sdk::Job& job) {
  const auto visible = visible_devices();
  std::vector<Device> devices;
  std::set<int> distinct;
  for (const auto& name : job.texts("devices"))
    distinct.insert(devices.emplace_back(find_device(visible, name)).ordinal);
  const bool repeats = distinct.size() < devices.size();
  if (devices.empty()) devices = visible;
  for (int position = 0; auto& device : devices) {
    if (repeats) device.label = position++;
    device.uuid = job.watch(device.uuid);
  }
  return devices;
}

void make_current(const Device& device) { check(cudaSetDevice(device.ordinal), "open the GPU"); }

void turn_to(sdk::Job& job, const Device& device, const Device* peer) {
  job.watch(device.uuid, peer != nullptr ? peer->uuid : "");
  make_current(device);
}

std::size_t free_memory_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "read the free memory");
  return free;
}

bool enable_peer_access(const Device& device, const Device& peer) {
  if (device.ordinal == peer.ordinal) return true;
  int possible = 0;
  check(cudaDeviceCanAccessPeer(&possible, device.ordinal, peer.ordinal), "ask about peer access");
  if (possible == 0) return false;
  make_current(device);
  const cudaError_t status = cudaDeviceEnablePeerAccess(peer.ordinal, 0);
  if (status == cudaErrorPeerAccessAlreadyEnabled) {
    static_cast<void>(cudaGetLastError());
  } else {
    check(status, "enable peer access");
  }
  return true;
}

}  // namespace gpuvet::gpu
