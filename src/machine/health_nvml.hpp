#pragma once

#include "machine/health_reader.hpp"
#include "machine/nvml.hpp"

namespace gpuvet::machine {

/// Whether NVML succeeded. If not, the reading says why, unless it already knows that the GPU is lost.
bool answered(nvmlReturn_t status, HealthReading& reading);

// Each reads one check of one GPU.
void read_ecc(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_sram(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_remap(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_recovery(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_clocks(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_pcie_link(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_pcie_replays(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_nvlink(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_nvlink_errors(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);
void read_fabric(const Nvml& nvml, nvmlDevice_t device, HealthReading& reading);

}  // namespace gpuvet::machine
