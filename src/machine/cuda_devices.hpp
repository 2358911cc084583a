#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "machine/inventory.hpp"

namespace gpuvet::machine {

struct CudaDevice {
  Gpu gpu;
  bool compute_prohibited = false;
};

/// What a CUDA program started here would see.
struct CudaView {
  bool library_loaded = false;
  std::optional<int> version;
  /// Empty also if CUDA only finds no device.
  std::string problem;
  /// In CUDA's order; none if there is a problem.
  std::vector<CudaDevice> devices;
};

/// Asks libcuda, and creates no context. `announce` is told each step before it starts.
CudaView read_cuda_devices(const std::function<void(const std::string&)>& announce);

}  // namespace gpuvet::machine
