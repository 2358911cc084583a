#include "machine/gpu_sensor.hpp"

#include <algorithm>
#include <utility>

#include "machine/amd_sensors.hpp"
#include "machine/gpm.hpp"
#include "machine/gpu_processes.hpp"
#include "machine/nvml_field.hpp"
#include "machine/pci_bus.hpp"

namespace gpuvet::machine {
namespace {

std::optional<nvmlDevice_t> find_device(const Nvml& nvml, const std::string& id) {
  const bool has_prefix = id.starts_with("GPU-") || id.starts_with("MIG-");
  const std::vector<std::string> uuids = has_prefix ? std::vector{id} : std::vector{"GPU-" + id, "MIG-" + id};
  for (const std::string& uuid : uuids) {
    if (const auto device = ask<nvmlDevice_t>(nvml.by_uuid, uuid.c_str())) return device;
  }
  // NVML's own search gives up if any GPU has fallen off the bus.
  const unsigned count = ask<unsigned>(nvml.count).value_or(0);
  for (unsigned index = 0; index < count; ++index) {
    const auto whole = ask<nvmlDevice_t>(nvml.by_index, index);
    if (!whole) continue;
    std::vector<nvmlDevice_t> devices = nvml.slices_of(*whole);
    devices.push_back(*whole);
    for (nvmlDevice_t device : devices) {
      if (std::ranges::find(uuids, ask_text(nvml.uuid, device)) != uuids.end()) return device;
    }
  }
  return std::nullopt;
}

GpuReading amd_reading(const AmdCard& card) {
  const PcieLink link = read_sysfs_link(card.edge, "current");
  return {.sm_clock_mhz = read_sensor(card, AmdSensor::clock_mhz),
          .memory_clock_mhz = read_sensor(card, AmdSensor::memory_clock_mhz),
          .power_w = read_sensor(card, AmdSensor::power_w),
          .temperature_c = read_sensor(card, AmdSensor::temperature_c),
          .link_generation = link.generation,
          .link_width = link.width};
}

}  // namespace

struct GpuSensor::State {
  Nvml nvml;
  Nvml::Query<unsigned long long*> energy{nvml.library, {"nvmlDeviceGetTotalEnergyConsumption"}};
  nvmlDevice_t device = nullptr;
  /// The same as `device`, unless that is a MIG slice.
  nvmlDevice_t card = nullptr;
  std::string uuid;
  std::optional<Gpm> counters;
  /// If so, NVML is not asked.
  std::optional<AmdGpu> amd;
};

std::unique_ptr<GpuSensor> GpuSensor::open(const std::string& id) {
  auto state = std::make_unique<State>();
  if (gpu_vendor() == Vendor::amd) {
    for (const AmdGpu& gpu : visible_amd_gpus()) {
      if (gpu.node.uuid == id) state->amd = gpu;
    }
    state->uuid = id;
    return state->amd ? std::unique_ptr<GpuSensor>(new GpuSensor(std::move(state))) : nullptr;
  }
  const Nvml& nvml = state->nvml;
  if (!nvml.problem().empty()) return nullptr;
  const auto device = find_device(nvml, id);
  if (!device) return nullptr;
  state->uuid = ask_text(nvml.uuid, *device);
  if (state->uuid.empty()) return nullptr;
  state->device = *device;
  state->card = state->uuid.starts_with("MIG-") ? ask<nvmlDevice_t>(nvml.parent, *device).value_or(*device) : *device;
  return std::unique_ptr<GpuSensor>(new GpuSensor(std::move(state)));
}

GpuSensor::GpuSensor(std::unique_ptr<State> state) : state_(std::move(state)) {}

GpuSensor::~GpuSensor() = default;

const std::string& GpuSensor::uuid() const { return state_->uuid; }

std::string GpuSensor::card_uuid() const {
  if (const auto& amd = state_->amd) return amd->card.uuid;
  return ask_text(state_->nvml.uuid, state_->card);
}

GpuReading GpuSensor::read() const {
  if (const auto& amd = state_->amd) return amd_reading(amd->card);
  const Nvml& nvml = state_->nvml;
  nvmlDevice_t card = state_->card;
  return {.sm_clock_mhz = unless_zero(ask<unsigned>(nvml.clock, card, NVML_CLOCK_SM)),
          .memory_clock_mhz = unless_zero(ask<unsigned>(nvml.clock, card, NVML_CLOCK_MEM)),
          .power_w = power_w(),
          .temperature_c = unless_zero(ask<unsigned>(nvml.temperature, card, NVML_TEMPERATURE_GPU)),
          .link_generation = unless_zero(ask<unsigned>(nvml.link_generation, card)),
          .link_width = unless_zero(ask<unsigned>(nvml.link_width, card)),
          .clock_events = ask<unsigned long long>(nvml.clock_events, card)};
}

std::optional<double> GpuSensor::power_w() const {
  if (const auto& amd = state_->amd) return read_sensor(amd->card, AmdSensor::power_w);
  return watts(unless_zero(milliwatts_now(state_->nvml, state_->card)));
}

std::optional<double> GpuSensor::power_limit_w() const {
  if (const auto& amd = state_->amd) return read_sensor(amd->card, AmdSensor::power_limit_w);
  return watts(unless_zero(ask<unsigned>(state_->nvml.power_limit, state_->card)));
}

Seconds GpuSensor::power_averaging() const {
  if (state_->amd) return Seconds(0);
  return unsigned_field(state_->nvml, state_->card, NVML_FI_DEV_POWER_INSTANT) ? Seconds(0) : plain_power_averaging;
}

std::optional<double> GpuSensor::energy_j() const {
  if (state_->amd) return std::nullopt;
  const auto millijoules = unless_zero(ask<unsigned long long>(state_->energy, state_->card));
  return millijoules ? std::optional(static_cast<double>(*millijoules) / 1000) : std::nullopt;
}

std::optional<double> GpuSensor::used_memory_bytes() const {
  if (const auto& amd = state_->amd) return read_sensor(amd->card, AmdSensor::used_memory_bytes);
  nvmlMemory_t memory{};
  if (read_memory(state_->nvml, state_->device, memory) != NVML_SUCCESS) return std::nullopt;
  return static_cast<double>(memory.used);
}

std::optional<double> GpuSensor::engine_activity() {
  State& state = *state_;
  if (state.amd) return std::nullopt;
  if (!state.counters)
    state.counters.emplace(state.nvml, state.card, state.device != state.card ? state.device : nullptr);
  std::array<std::optional<double>, 1> means;
  state.counters->read(std::array{NVML_GPM_METRIC_GRAPHICS_UTIL}, means);
  const auto percent = plausible_percent(means[0]);
  return percent ? std::optional(*percent / 100) : std::nullopt;
}

std::optional<std::vector<GpuProcess>> GpuSensor::processes() const {
  if (const auto& amd = state_->amd) return amd_processes(amd->node);
  return compute_processes(state_->nvml, state_->device);
}

}  // namespace gpuvet::machine
