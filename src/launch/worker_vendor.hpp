#pragma once

#include <optional>

#include "launch/workers.hpp"
#include "machine/vendor.hpp"

namespace gpuvet::launch {

/// None for a worker that is not tied to one vendor's GPUs.
inline std::optional<machine::Vendor> vendor_of(const Worker& worker) {
  const std::string& name = worker.catalogue.worker;
  if (!worker.built_in) return std::nullopt;
  if (name == "hip" || name == "rocm") return machine::Vendor::amd;
  if (name == "cuda" || name == "blas" || name == "cublas" || name == "dnn" || name == "nccl")
    return machine::Vendor::nvidia;
  return std::nullopt;
}

/// This machine's, which is looked for once.
inline machine::Vendor own_vendor() {
  static const machine::Vendor vendor = machine::gpu_vendor();
  return vendor;
}

}  // namespace gpuvet::launch
