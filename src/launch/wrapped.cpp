#include "launch/wrapped.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/search_path.hpp"
#include "launch/libraries.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

constexpr const char* cuda_provider = "libonnxruntime_providers_cuda.so";
constexpr const char* exporter = "export_onnx.py";

/// ONNX Runtime loads that provider from its own folder.
bool lacks_cuda_provider() {
  std::string path = environment_variable("LD_LIBRARY_PATH").value_or("");
  for (const fs::path& folder : onnx_runtime_folders(path).value_or(std::vector<fs::path>())) {
    path += ':' + folder.string();
  }
  const auto file = onnx_runtime_in(path);
  std::error_code error;
  return file ? !fs::exists(file->parent_path() / cuda_provider, error) : !loader_finds(cuda_provider, path);
}

bool has_named_model(const Json& parameters) {
  const auto models = field_or<std::vector<std::string>>(parameters, "pytorch_models");
  if (models.empty()) return parameters.value("onnx_models", Json()).empty();
  return !std::ranges::all_of(models, names_onnx_file);
}

}  // namespace

std::map<std::string, std::string> missing_programs() {
  std::map<std::string, std::string> missing;
  for (const char* program : {"fio", "trtexec", "ib_write_bw"}) {
    if (!find_wrapped_program(program)) missing.emplace(program, fmt::format("{} is not installed", program));
  }
  if (lacks_cuda_provider()) missing.emplace(cuda_provider, "this ONNX Runtime has no CUDA provider");
  for (const char* package : {"torch", "torchvision", "onnx"}) {
    if (has_python_package(package)) continue;
    missing.emplace(exporter, fmt::format("exporting its models needs the Python package {}", package));
  }
  return missing;
}

std::vector<std::string> programs_needed(const std::string& benchmark, const Json& parameters) {
  std::vector<std::string> needs;
  if (parameters.value("bin_dir", Json()).is_null()) {
    if (benchmark == "disk-benchmark") needs.emplace_back("fio");
    if (benchmark == "tensorrt-inference") needs.emplace_back("trtexec");
    if (benchmark == "ib-loopback" || benchmark == "ib-traffic") needs.emplace_back("ib_write_bw");
  }
  if (benchmark == "ort-inference" && parameters.value("no_gpu", Json()) != true) needs.emplace_back(cuda_provider);
  if ((benchmark == "ort-inference" || benchmark == "tensorrt-inference") && has_named_model(parameters)) {
    needs.emplace_back(exporter);
  }
  return needs;
}

}  // namespace gpuvet::launch
