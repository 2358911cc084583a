#include "machine/nvml.hpp"

#include <fmt/format.h>

namespace gpuvet::machine {

Nvml::Nvml() : status_(init()) {
  // One sick GPU can fail the usual start, which attaches to them all. This one leaves each to answer for itself.
  if (means_lost(status_) && init_with_flags(NVML_INIT_FLAG_NO_ATTACH) == NVML_SUCCESS) status_ = NVML_SUCCESS;
}

Nvml::~Nvml() {
  if (status_ == NVML_SUCCESS) shutdown();
}

std::string Nvml::problem() const {
  if (!library.is_loaded()) return library.problem();
  return status_ == NVML_SUCCESS ? std::string() : describe(status_);
}

std::vector<nvmlDevice_t> Nvml::slices_of(nvmlDevice_t device) const {
  std::vector<nvmlDevice_t> slices;
  const unsigned places = ask<unsigned>(max_slices, device).value_or(0);
  for (unsigned place = 0; place < places; ++place) {
    if (const auto found = ask<nvmlDevice_t>(slice, device, place)) slices.push_back(*found);
  }
  return slices;
}

bool means_lost(nvmlReturn_t status) {
  return status == NVML_ERROR_GPU_IS_LOST || status == NVML_ERROR_RESET_REQUIRED || status == NVML_ERROR_IRQ_ISSUE ||
         status == NVML_ERROR_INSUFFICIENT_POWER || status == NVML_ERROR_UNKNOWN;
}

std::string describe(nvmlReturn_t status) {
  switch (status) {
    case NVML_ERROR_NOT_SUPPORTED:
      return "the driver does not support the query";
    case NVML_ERROR_FUNCTION_NOT_FOUND:
      return "the driver's library lacks the function";
    case NVML_ERROR_NO_PERMISSION:
      return "permission was denied";
    case NVML_ERROR_OPERATING_SYSTEM:
      return "a cgroup or the operating system blocks access";
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return "the NVIDIA kernel module is not loaded";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "the driver's library and kernel module are of different versions, as after an upgrade with no reboot";
    case NVML_ERROR_INSUFFICIENT_POWER:
      return "a power cable is not properly attached";
    case NVML_ERROR_IRQ_ISSUE:
      return "the GPU's interrupts do not arrive";
    case NVML_ERROR_GPU_IS_LOST:
      return "the GPU has fallen off the bus or is otherwise out of reach";
    case NVML_ERROR_RESET_REQUIRED:
      return "the GPU needs a reset";
    case NVML_ERROR_UNKNOWN:
      return "the driver gives an unknown error";
    default:
      return fmt::format("the driver gives NVML error {}", static_cast<int>(status));
  }
}

}  // namespace gpuvet::machine
