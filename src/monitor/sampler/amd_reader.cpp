#include "monitor/sampler/amd_reader.hpp"

#include "machine/amd_sensors.hpp"

namespace gpuvet::monitor {
namespace {

using machine::AmdSensor;

struct AmdQuery {
  Quantity quantity;
  AmdSensor sensor;
  Pace pace;
};

constexpr auto amd_queries = std::to_array<AmdQuery>({
    {Quantity::usage, AmdSensor::busy_percent, pace::leading},
    {Quantity::power, AmdSensor::power_w, pace::leading},
    {Quantity::memory_usage, AmdSensor::memory_busy_percent, pace::quick},
    {Quantity::memory_used, AmdSensor::used_memory_bytes, pace::quick},
    {Quantity::memory_total, AmdSensor::memory_bytes, pace::quick},
    {Quantity::sm_clock, AmdSensor::clock_mhz, pace::quick},
    {Quantity::temperature, AmdSensor::temperature_c, pace::gradual},
    {Quantity::memory_temperature, AmdSensor::memory_temperature_c, pace::gradual},
    {Quantity::memory_clock, AmdSensor::memory_clock_mhz, pace::gradual},
    {Quantity::power_limit, AmdSensor::power_limit_w, pace::rare},
    {Quantity::pcie_replays, AmdSensor::pcie_replays, pace::rare},
});

}  // namespace

GpuSample names_of(const machine::AmdCard& card) {
  return {.index = static_cast<unsigned>(card.nodes.at(0).index),
          .uuid = card.uuid,
          .name = card.name,
          .bus_id = card.address,
          .is_amd = true};
}

AmdReader::AmdReader(const machine::AmdCard& card) : card_(card), gpu_(names_of(card)) {
  for (const AmdQuery& query : amd_queries) pacers_.emplace_back(query.pace);
}

GpuSample AmdReader::read(const Occasion& occasion) {
  GpuValues& values = gpu_.values;
  for (auto pacer = pacers_.begin(); const AmdQuery& query : amd_queries) {
    (pacer++)->run_if_due(occasion, [&] { values[query.quantity] = machine::read_sensor(card_, query.sensor); });
  }
  errors_.run_if_due(occasion, [&] {
    const machine::RasCounts counts = machine::read_ras_counts(card_);
    const auto if_whole = [&](std::uint64_t count) {
      return counts.is_supported && counts.unread.empty() ? std::optional(static_cast<double>(count)) : std::nullopt;
    };
    values[Quantity::corrected_ecc] = if_whole(counts.corrected);
    values[Quantity::uncorrected_ecc] = if_whole(counts.uncorrected);
  });
  const auto& total = values[Quantity::memory_total];
  const auto& used = values[Quantity::memory_used];
  values[Quantity::memory_free] = total && used ? std::optional(*total - *used) : std::nullopt;

  GpuSample sample = gpu_;
  if (!values[Quantity::usage] && !values[Quantity::temperature] && !used) {
    sample.problem = "amdgpu does not answer for it";
    sample.values = {};
  }
  return sample;
}

}  // namespace gpuvet::monitor
