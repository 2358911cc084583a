#include "launch/wrapped.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/search_path.hpp"
#include "launch/libraries.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

/// ONNX Runtime loads that provider from its own folder.
bool lacks_cuda_provider() {
  std::string path = environment_variable("LD_LIBRARY_PATH").value_or("");
  for (const fs::path& folder : onnx_runtime_folders(path).value_or(std::vector<fs::path>())) {
    path += ':' + folder.string();
  }
  const auto file = onnx_runtime_in(path);
  std::error_code error;
  return file && !fs::exists(file->parent_path() / "libonnxruntime_providers_cuda.so", error);
}

}  // namespace

std::map<std::string, std::string> missing_programs() {
  std::map<std::string, std::string> missing;
  for (const auto& [benchmark, program] : {std::pair{"disk-benchmark", "fio"},
                                           {"tensorrt-inference", "trtexec"},
                                           {"ib-loopback", "ib_write_bw"},
                                           {"ib-traffic", "ib_write_bw"}}) {
    if (!find_wrapped_program(program)) missing.emplace(benchmark, fmt::format("{} is not installed", program));
  }
  if (lacks_cuda_provider()) missing.emplace("ort-inference", "this ONNX Runtime has no CUDA provider");
  for (const char* package : {"torch", "torchvision", "onnx"}) {
    if (has_python_package(package)) continue;
    for (const char* benchmark : {"ort-inference", "tensorrt-inference"}) {
      missing.emplace(benchmark, fmt::format("exporting its models needs the Python package {}", package));
    }
  }
  return missing;
}

}  // namespace gpuvet::launch
