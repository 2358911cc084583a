#pragma once

#include <nvml.h>

#include <optional>
#include <string>
#include <vector>

#include "machine/driver_library.hpp"

namespace gpuvet::machine {

/// The NVML functions that gpuvet calls. None of them changes a GPU. Signatures come from nvml.h, except where some
/// release of it deprecates or hides the function.
struct NvmlFunctions {
  template <class Signature>
  using Function = DriverFunction<Signature, NVML_ERROR_FUNCTION_NOT_FOUND>;
  template <class... Arguments>
  using Query = Function<nvmlReturn_t(nvmlDevice_t, Arguments...)>;

  DriverLibrary library{"libnvidia-ml.so.1"};

  Function<decltype(nvmlInit_v2)> init{library, {"nvmlInit_v2"}};
  Function<decltype(nvmlInitWithFlags)> init_with_flags{library, {"nvmlInitWithFlags"}};
  Function<decltype(nvmlShutdown)> shutdown{library, {"nvmlShutdown"}};
  Function<decltype(nvmlSystemGetDriverVersion)> driver_version{library, {"nvmlSystemGetDriverVersion"}};
  Function<decltype(nvmlSystemGetCudaDriverVersion)> cuda_version{library, {"nvmlSystemGetCudaDriverVersion"}};
  Function<decltype(nvmlSystemGetProcessName)> process_name{library, {"nvmlSystemGetProcessName"}};

  Function<decltype(nvmlDeviceGetCount_v2)> count{library, {"nvmlDeviceGetCount_v2"}};
  Function<decltype(nvmlDeviceGetHandleByIndex_v2)> by_index{library, {"nvmlDeviceGetHandleByIndex_v2"}};
  Function<decltype(nvmlDeviceGetHandleByUUID)> by_uuid{library, {"nvmlDeviceGetHandleByUUID"}};

  Function<decltype(nvmlDeviceGetUUID)> uuid{library, {"nvmlDeviceGetUUID"}};
  Function<decltype(nvmlDeviceGetName)> name{library, {"nvmlDeviceGetName"}};
  Function<decltype(nvmlDeviceGetSerial)> serial{library, {"nvmlDeviceGetSerial"}};
  Function<decltype(nvmlDeviceGetPciInfo_v3)> pci{library, {"nvmlDeviceGetPciInfo_v3"}};
  Function<decltype(nvmlDeviceGetCudaComputeCapability)> capability{library, {"nvmlDeviceGetCudaComputeCapability"}};
  Function<decltype(nvmlDeviceGetNumGpuCores)> cores{library, {"nvmlDeviceGetNumGpuCores"}};
  Function<decltype(nvmlDeviceGetMaxClockInfo)> max_clock{library, {"nvmlDeviceGetMaxClockInfo"}};
  Function<decltype(nvmlDeviceGetMemoryBusWidth)> bus_width{library, {"nvmlDeviceGetMemoryBusWidth"}};
  Function<decltype(nvmlDeviceGetMemoryInfo_v2)> memory_v2{library, {"nvmlDeviceGetMemoryInfo_v2"}};
  Function<decltype(nvmlDeviceGetMemoryInfo)> memory_v1{library, {"nvmlDeviceGetMemoryInfo"}};
  Function<decltype(nvmlDeviceGetEccMode)> ecc_mode{library, {"nvmlDeviceGetEccMode"}};
  Function<decltype(nvmlDeviceGetComputeMode)> compute_mode{library, {"nvmlDeviceGetComputeMode"}};
  Query<unsigned*> power_limit{library, {"nvmlDeviceGetEnforcedPowerLimit", "nvmlDeviceGetPowerManagementLimit"}};
  Query<unsigned*> default_power_limit{library, {"nvmlDeviceGetPowerManagementDefaultLimit"}};
  Query<unsigned*> card_generation{library, {"nvmlDeviceGetGpuMaxPcieLinkGeneration"}};
  Query<unsigned*> slot_generation{library, {"nvmlDeviceGetMaxPcieLinkGeneration"}};
  Query<unsigned*> slot_width{library, {"nvmlDeviceGetMaxPcieLinkWidth"}};

  Function<decltype(nvmlDeviceGetMigMode)> mig_mode{library, {"nvmlDeviceGetMigMode"}};
  Function<decltype(nvmlDeviceGetMaxMigDeviceCount)> max_slices{library, {"nvmlDeviceGetMaxMigDeviceCount"}};
  Query<unsigned, nvmlDevice_t*> slice{library, {"nvmlDeviceGetMigDeviceHandleByIndex"}};
  Query<nvmlDevice_t*> parent{library, {"nvmlDeviceGetDeviceHandleFromMigDeviceHandle"}};
  Function<decltype(nvmlDeviceGetAttributes_v2)> slice_attributes{library, {"nvmlDeviceGetAttributes_v2"}};

  Function<decltype(nvmlDeviceGetUtilizationRates)> utilization{library, {"nvmlDeviceGetUtilizationRates"}};
  Function<decltype(nvmlDeviceGetClockInfo)> clock{library, {"nvmlDeviceGetClockInfo"}};
  Function<decltype(nvmlDeviceGetFieldValues)> fields{library, {"nvmlDeviceGetFieldValues"}};
  Function<decltype(nvmlDeviceGetPowerUsage)> power{library, {"nvmlDeviceGetPowerUsage"}};
  Query<nvmlTemperatureSensors_t, unsigned*> temperature{library, {"nvmlDeviceGetTemperature"}};
  Query<unsigned*> link_generation{library, {"nvmlDeviceGetCurrPcieLinkGeneration"}};
  Query<unsigned*> link_width{library, {"nvmlDeviceGetCurrPcieLinkWidth"}};
  Query<unsigned long long*> clock_events{
      library, {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}};
  Query<unsigned*, nvmlProcessInfo_v2_t*> processes_v2{
      library, {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}};
  Query<unsigned*, nvmlProcessInfo_v1_t*> processes_v1{library, {"nvmlDeviceGetComputeRunningProcesses"}};

  Function<decltype(nvmlDeviceGetTotalEccErrors)> ecc_errors{library, {"nvmlDeviceGetTotalEccErrors"}};
  Query<nvmlEccSramErrorStatus_v1_t*> sram_status{library, {"nvmlDeviceGetSramEccErrorStatus"}};
  Function<decltype(nvmlDeviceGetRemappedRows)> remapped_rows{library, {"nvmlDeviceGetRemappedRows"}};
  Function<decltype(nvmlDeviceGetRetiredPages)> retired_pages{library, {"nvmlDeviceGetRetiredPages"}};
  Query<nvmlEnableState_t*> retirement_pending{library, {"nvmlDeviceGetRetiredPagesPendingStatus"}};
  Function<decltype(nvmlDeviceGetPcieReplayCounter)> pcie_replays{library, {"nvmlDeviceGetPcieReplayCounter"}};
  Function<decltype(nvmlDeviceGetNvLinkState)> nvlink_state{library, {"nvmlDeviceGetNvLinkState"}};
  Query<nvmlGpuFabricInfo_v2_t*> fabric_v2{library, {"nvmlDeviceGetGpuFabricInfoV"}};
  Query<nvmlGpuFabricInfo_t*> fabric_v1{library, {"nvmlDeviceGetGpuFabricInfo"}};
};

/// NVML, initialised for as long as this lives.
class Nvml : public NvmlFunctions {
 public:
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  /// Why it cannot be used; empty if it can.
  std::string problem() const;
  /// The MIG slices of a GPU that this process may see.
  std::vector<nvmlDevice_t> slices_of(nvmlDevice_t device) const;

 private:
  nvmlReturn_t status_;
};

/// Whether this answer to a request for a GPU's handle means that the driver cannot reach the GPU.
bool means_lost(nvmlReturn_t status);
/// As a clause: "the GPU has fallen off the bus".
std::string describe(nvmlReturn_t status);

/// What a query writes through its last argument, if it succeeds.
template <class T, class Function, class... Arguments>
std::optional<T> ask(const Function& query, Arguments... arguments) {
  T value{};
  if (query(arguments..., &value) != NVML_SUCCESS) return std::nullopt;
  return value;
}

template <class Function, class... Arguments>
std::string ask_text(const Function& query, Arguments... arguments) {
  DriverText text;
  return query(arguments..., text.data(), DriverText::capacity) == NVML_SUCCESS ? text.str() : std::string();
}

inline std::optional<double> watts(std::optional<unsigned> milliwatts) {
  if (!milliwatts) return std::nullopt;
  return *milliwatts / 1000.0;
}

/// Virtual GPUs answer zero for clocks, links and limits that they do not know.
template <class T>
std::optional<T> unless_zero(std::optional<T> value) {
  return value == T{} ? std::nullopt : value;
}

}  // namespace gpuvet::machine
