#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

// Neither of these loads the library or runs a program.
namespace gpuvet::launch {

/// Whether the dynamic loader finds it by itself, with `library_path` as LD_LIBRARY_PATH.
bool loader_finds(const std::string& soname, const std::string& library_path);

/// The folder that has it among CUDA toolkits, the folders that the build recorded and NVIDIA's Python wheels.
std::optional<fs::path> find_library_folder(const std::string& soname);

}  // namespace gpuvet::launch
