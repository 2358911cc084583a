#pragma once

#include <vector>

#include "machine/evidence.hpp"

namespace gpuvet::machine {

struct Grant {
  /// What jobs may use, in order, with all that any source knows of each.
  std::vector<Gpu> gpus;
  /// Selected for us, and yet no job can use them.
  std::vector<AbsentGpu> faulty;
};

/// CUDA decides where it works, unless MIG makes it hide some of what is selected. Otherwise NVML does.
Grant granted_gpus(const Evidence& evidence);

}  // namespace gpuvet::machine
