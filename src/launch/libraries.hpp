#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

// None of these loads the library or runs a program.
namespace gpuvet::launch {

/// Whether the dynamic loader finds it by itself, with `library_path` as LD_LIBRARY_PATH.
bool loader_finds(const std::string& soname, const std::string& library_path);

/// Of the file that the loader finds: "13.1.0.3" from its name, or its size if the name has no more than the soname.
/// Empty if there is none.
std::string library_version(const std::string& soname, const std::string& library_path);

/// The folder that has it among CUDA toolkits, the folders that the build recorded and NVIDIA's Python wheels.
std::optional<fs::path> find_library_folder(const std::string& soname);

/// Every folder that has this library of PyTorch's: the loader's, those that the build recorded, and Python's wheels.
std::vector<fs::path> torch_folders(const std::string& soname, const std::string& library_path);

/// The folders to add to `library_path` for ONNX Runtime: that of a wheel or a conda environment unless it has one
/// already, and those of NVIDIA's wheels for its CUDA provider. None if there is no ONNX Runtime.
std::optional<std::vector<fs::path>> onnx_runtime_folders(const std::string& library_path);

/// The folder that has it among the NVIDIA wheels that were installed with that `torch/lib`.
std::optional<fs::path> find_beside_torch(const std::string& soname, const fs::path& torch_folder);

/// In the active Python environment, or among the packages of the python3 on PATH.
bool has_python_package(const std::string& name);

}  // namespace gpuvet::launch
