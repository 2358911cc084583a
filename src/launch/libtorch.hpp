#pragma once

#include <string>

#include "base/files.hpp"

namespace gpuvet::launch {

/// A catalogue that lists it gets the one release that the torch worker is built for, since releases share no ABI.
inline constexpr const char* libtorch_soname = "libtorch_cuda.so";
inline constexpr const char* rocm_libtorch_soname = "libtorch_hip.so";

struct LibTorch {
  /// Its `torch/lib`; empty if there is none that will do.
  fs::path folder = {};
  /// "2.11.0+cu130".
  std::string release = {};
  /// If there is none: what is needed, what was found and how to get it.
  std::string obstacle = {};
};

/// Loads nothing, and runs no Python.
LibTorch find_libtorch(const std::string& library_path, bool for_rocm);

}  // namespace gpuvet::launch
