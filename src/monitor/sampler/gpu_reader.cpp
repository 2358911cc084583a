#include "monitor/sampler/gpu_reader.hpp"

namespace gpuvet::monitor {

GpuSample GpuReader::read(const Occasion& occasion) {
  if (queries_.empty()) attaching_.run_if_due(occasion, [&] { attach(occasion.interval); });
  for (auto& entry : queries_) {
    nvmlReturn_t status = NVML_SUCCESS;
    entry.second.run_if_due(occasion, [&] { status = entry.first.read(gpu_.values); });
    // Sandboxes give the unknown error for queries that they do not pass on.
    if (!machine::means_lost(status) || status == NVML_ERROR_UNKNOWN) continue;
    give_up(status);
    break;
  }
  return gpu_;
}

void GpuReader::attach(Seconds interval) {
  nvmlDevice_t device = nullptr;
  if (const auto status = nvml_.by_index(gpu_.index, &device); status != NVML_SUCCESS) {
    give_up(status);
    return;
  }
  const auto pci = machine::ask<nvmlPciInfo_t>(nvml_.pci, device);
  // A GPU that has been lost keeps its name.
  if (const std::string uuid = machine::ask_text(nvml_.uuid, device); !uuid.empty()) gpu_.uuid = uuid;
  if (const std::string name = machine::ask_text(nvml_.name, device); !name.empty()) gpu_.name = name;
  if (pci) gpu_.bus_id = static_cast<const char*>(pci->busId);
  gpu_.problem.clear();
  gpu_.is_withheld = false;
  for (const GpuQuery& query : gpu_queries(nvml_, device, interval)) queries_.emplace_back(query, query.pace);
}

void GpuReader::give_up(nvmlReturn_t status) {
  gpu_.problem = machine::describe(status);
  gpu_.is_withheld = status == NVML_ERROR_NO_PERMISSION || status == NVML_ERROR_OPERATING_SYSTEM;
  gpu_.values = {};
  queries_.clear();
}

}  // namespace gpuvet::monitor
