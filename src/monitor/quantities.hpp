#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/units.hpp"

namespace gpuvet::monitor {

/// What is read of a GPU, in the order of `quantities`.
enum class Quantity {
  usage,
  memory_usage,
  temperature,
  memory_temperature,
  power,
  power_limit,
  energy,
  memory_used,
  memory_free,
  memory_total,
  sm_clock,
  memory_clock,
  clock_events,
  corrected_ecc,
  uncorrected_ecc,
  remap_correctable,
  remap_uncorrectable,
  remap_pending,
  remap_failure,
  remap_max,
  remap_high,
  remap_partial,
  remap_low,
  remap_none,
  pcie_replays,
  engine_active,
  sm_active,
  sm_occupancy,
  tensor_active,
  dram_active,
  pcie_transmit,
  pcie_receive,
  nvlink_transmit,
  nvlink_receive,
};

struct QuantityNames {
  /// In a row of JSONL, whose unit a value is held in.
  std::string_view key;
  /// dcgm-exporter's; empty if it has none.
  std::string_view series = {};
  /// From the row's unit to the series'.
  double scale = 1;
  std::string_view help = {};
  bool is_counter = false;
};

inline constexpr double percent = 0.01;
inline constexpr auto mebibyte = static_cast<double>(mib);

inline constexpr auto quantities = std::to_array<QuantityNames>({
    {"gpu_usage", "DCGM_FI_DEV_GPU_UTIL", 1, "Time in which a kernel ran, in percent."},
    {"gpu_mem_usage", "DCGM_FI_DEV_MEM_COPY_UTIL", 1, "Time in which memory was read or written, in percent."},
    {"gpu_temperature", "DCGM_FI_DEV_GPU_TEMP", 1, "Temperature of the chip, in degrees Celsius."},
    {"gpu_mem_temperature", "DCGM_FI_DEV_MEMORY_TEMP", 1, "Temperature of the memory, in degrees Celsius."},
    {"gpu_power", "DCGM_FI_DEV_POWER_USAGE", 1, "Power drawn, in watts."},
    {"gpu_power_limit", "DCGM_FI_DEV_ENFORCED_POWER_LIMIT", 1, "The power limit in force, in watts."},
    {"gpu_energy", "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", 1000, "Millijoules since the driver was loaded.", true},
    {"gpu_mem_used", "DCGM_FI_DEV_FB_USED", 1 / mebibyte, "Memory in use, in MiB."},
    {"gpu_mem_free", "DCGM_FI_DEV_FB_FREE", 1 / mebibyte, "Free memory, in MiB."},
    {"gpu_mem_total", "DCGM_FI_DEV_FB_TOTAL", 1 / mebibyte, "All memory, in MiB."},
    {"gpu_sm_clock", "DCGM_FI_DEV_SM_CLOCK", 1, "Clock of the SMs, in MHz."},
    {"gpu_mem_clock", "DCGM_FI_DEV_MEM_CLOCK", 1, "Clock of the memory, in MHz."},
    {"gpu_clock_events", "DCGM_FI_DEV_CLOCKS_EVENT_REASONS", 1, "Why the clocks are held down, as NVML's bits."},
    {"gpu_corrected_ecc", "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", 1, "Corrected errors since the driver was loaded.", true},
    {"gpu_uncorrected_ecc", "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", 1, "Uncorrected errors since it was loaded.", true},
    {"gpu_remap_correctable_error", "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", 1, "Rows remapped after corrected errors.",
     true},
    {"gpu_remap_uncorrectable_error", "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", 1,
     "Rows remapped after uncorrected errors.", true},
    {"gpu_remap_pending", "DCGM_FI_DEV_ROW_REMAP_PENDING", 1, "1 if a remapping waits for a reset."},
    {"gpu_remap_failure", "DCGM_FI_DEV_ROW_REMAP_FAILURE", 1, "1 if a remapping has ever failed."},
    {"gpu_remap_max"},
    {"gpu_remap_high"},
    {"gpu_remap_partial"},
    {"gpu_remap_low"},
    {"gpu_remap_none"},
    {"gpu_pcie_replays", "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", 1, "PCIe packets that had to be sent again.", true},
    {"gpu_engine_active", "DCGM_FI_PROF_GR_ENGINE_ACTIVE", percent, "Share of the time with any work on the GPU."},
    {"gpu_sm_active", "DCGM_FI_PROF_SM_ACTIVE", percent, "Share of the SMs that were busy."},
    {"gpu_sm_occupancy", "DCGM_FI_PROF_SM_OCCUPANCY", percent, "Share of the places for warps that were taken."},
    {"gpu_tensor_active", "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", percent, "Share of the time with tensor cores at work."},
    {"gpu_dram_active", "DCGM_FI_PROF_DRAM_ACTIVE", percent, "Share of the memory's bandwidth in use."},
    {"gpu_pcie_transmit", "DCGM_FI_PROF_PCIE_TX_BYTES", mebibyte, "Bytes a second from the GPU over PCIe."},
    {"gpu_pcie_receive", "DCGM_FI_PROF_PCIE_RX_BYTES", mebibyte, "Bytes a second to the GPU over PCIe."},
    {"gpu_nvlink_transmit", "DCGM_FI_PROF_NVLINK_TX_BYTES", mebibyte, "Bytes a second from the GPU over NVLink."},
    {"gpu_nvlink_receive", "DCGM_FI_PROF_NVLINK_RX_BYTES", mebibyte, "Bytes a second to the GPU over NVLink."},
});

constexpr std::size_t place_of(Quantity quantity) { return static_cast<std::size_t>(quantity); }
static_assert(quantities.size() == place_of(Quantity::nvlink_receive) + 1);

/// The rest of the table comes from the GPU's performance counters.
inline constexpr std::size_t first_activity = place_of(Quantity::engine_active);

/// What could not be read is empty, never zero.
struct GpuValues {
  std::array<std::optional<double>, quantities.size()> all = {};

  std::optional<double>& operator[](Quantity quantity) { return all.at(place_of(quantity)); }
  const std::optional<double>& operator[](Quantity quantity) const { return all.at(place_of(quantity)); }
};

}  // namespace gpuvet::monitor
