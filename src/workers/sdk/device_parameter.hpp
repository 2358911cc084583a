#pragma once

#include "protocol/catalogue.hpp"

namespace gpuvet::sdk {

/// `device`, for a benchmark that runs on one GPU.
inline ParameterSpec device_parameter() {
  return {.name = "device",
          .help = "The GPU, by index or UUID; unset, the first that the job can see.",
          .type = ParameterType::device};
}

}  // namespace gpuvet::sdk
