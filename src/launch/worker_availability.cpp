// Whether a worker can run on this machine, with which libraries, and how one that is not built yet comes to be.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "base/environment.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launch/libraries.hpp"
#include "launch/libtorch.hpp"
#include "launch/worker_vendor.hpp"
#include "launch/workers.hpp"
#include "machine/vendor.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

std::string vendor_obstacle(const Worker& worker) {
  const auto vendor = vendor_of(worker);
  if (!vendor || vendor == own_vendor()) return {};
  const std::string& name = worker.catalogue.worker;
  if (vendor == machine::Vendor::amd) return fmt::format("the {} worker runs only on AMD GPUs", name);
  const bool lacks_hip = name == "cuda" && ::access((libexec_folder() / "gpuvet-hip").c_str(), F_OK) != 0;
  return fmt::format(
      "the {} worker runs only on NVIDIA GPUs{}", name,
      lacks_hip ? "; for the copy, STREAM, launch and memory tests, install hipcc and run scripts/run again" : "");
}

bool is_libtorch(const std::string& soname) { return soname == libtorch_soname || soname == rocm_libtorch_soname; }

bool uses_libtorch(const Worker& worker) { return std::ranges::any_of(worker.catalogue.libraries, is_libtorch); }

/// It goes first, with the NVIDIA libraries that came with it: the loader would take an older NCCL of the system's.
void add_libtorch(Availability& result, const Worker& worker) {
  const bool for_rocm = std::ranges::count(worker.catalogue.libraries, rocm_libtorch_soname) > 0;
  const LibTorch torch = find_libtorch(result.library_path, for_rocm);
  if (!torch.obstacle.empty()) {
    result.obstacle = fmt::format("the {} worker needs {}", worker.catalogue.worker, torch.obstacle);
    return;
  }
  result.libtorch_release = torch.release;
  std::vector<std::string> folders{torch.folder.string()};
  for (const std::string& soname : worker.catalogue.libraries) {
    if (const auto folder = find_beside_torch(soname, torch.folder)) folders.push_back(folder->string());
  }
  if (!result.library_path.empty()) folders.push_back(result.library_path);
  result.library_path = join(folders, ":");
}

void add_onnx_runtime(Availability& result, const Worker& worker) {
  const auto folders = onnx_runtime_folders(result.library_path);
  if (!folders) {
    result.obstacle = fmt::format(
        "the {} worker needs ONNX Runtime, which was not found; run `pip install onnxruntime-gpu`, or `onnxruntime` "
        "for the CPU, in a Python environment and activate it, or add the library's folder to LD_LIBRARY_PATH",
        worker.catalogue.worker);
    return;
  }
  for (const fs::path& folder : *folders) {
    result.library_path += (result.library_path.empty() ? "" : ":") + folder.string();
  }
}

bool is_absent_onnx(const Worker& worker) {
  return worker.built_in && worker.catalogue.worker == "onnx" && ::access(worker.executable.c_str(), F_OK) != 0;
}

/// Runs the program that the variable names, if there is one and any of the benchmarks needs it.
bool run_builder(const char* variable, const Workers& workers, const std::set<std::string>& benchmarks,
                 bool (*needs_it)(const Worker&)) {
  const std::string builder = environment_variable(variable).value_or("");
  for (const std::string& benchmark : benchmarks) {
    const Worker* worker = workers.offering(benchmark);
    if (builder.empty() || worker == nullptr || !worker->built_in || !needs_it(*worker)) continue;
    const int status = wait_for(spawn({.arguments = {builder}, .descriptors = {{STDOUT_FILENO, STDERR_FILENO}}}));
    if (status == 0) return true;
    // Whatever worker is there may be stale.
    throw std::runtime_error(fmt::format("the {} worker could not be built: {} {}", worker->catalogue.worker, builder,
                                         describe_wait_status(status)));
  }
  return false;
}

std::string executable_obstacle(const Worker& worker) {
  if (std::string obstacle = vendor_obstacle(worker); !obstacle.empty()) return obstacle;
  const std::string path = worker.executable.string();
  std::error_code error;
  if (fs::is_regular_file(worker.executable, error)) {
    return ::access(path.c_str(), X_OK) == 0 ? "" : fmt::format("{} is not executable; run chmod +x on it", path);
  }
  if (worker.built_in && uses_libtorch(worker) && own_vendor() == machine::Vendor::amd) {
    return "gpuvet was built without its torch worker; set GPUVET_ROCM_TORCH to the folder of torch 2.11 for ROCm, and "
           "run scripts/run again";
  }
  if (worker.built_in && uses_libtorch(worker)) {
    return fmt::format(
        "gpuvet was built without its {} worker; scripts/run builds it when a command needs it, if there is "
        "no GPU driver or one of 580 or later",
        worker.catalogue.worker);
  }
  if (is_absent_onnx(worker)) {
    return "gpuvet was built without its onnx worker; scripts/run builds it when a command needs it, or after "
           "`scripts/setup --onnx`";
  }
  if (worker.built_in) {
    return fmt::format("gpuvet was built without its {} worker; install a CUDA toolkit and run scripts/run again",
                       worker.catalogue.worker);
  }
  return fmt::format("{} does not exist; install it, or correct `executable` in {}", path,
                     worker.catalogue_file.string());
}

}  // namespace

Availability availability(const Worker& worker, const std::optional<std::string>& library_path) {
  Availability result{.obstacle = executable_obstacle(worker),
                      .library_path = library_path.value_or(environment_variable("LD_LIBRARY_PATH").value_or(""))};
  if (result.obstacle.empty() && uses_libtorch(worker)) add_libtorch(result, worker);
  if (!result.obstacle.empty()) return result;
  std::vector<std::string> missing;
  for (const std::string& soname : worker.catalogue.libraries) {
    if (soname == onnx_runtime_soname) {
      add_onnx_runtime(result, worker);
      continue;
    }
    if (loader_finds(soname, result.library_path)) continue;
    if (const auto folder = find_library_folder(soname)) {
      result.library_path += (result.library_path.empty() ? "" : ":") + folder->string();
    } else {
      missing.push_back(soname);
    }
  }
  if (!missing.empty()) {
    result.obstacle = fmt::format(
        "the {} worker needs {}, which was not found; install it, or add its folder to "
        "LD_LIBRARY_PATH",
        worker.catalogue.worker, join(missing, " and "));
  }
  return result;
}

std::map<std::string, std::string> library_versions(const Workers& workers) {
  std::map<std::string, std::string> versions;
  for (const Worker& worker : workers.all) {
    const Availability found = availability(worker);
    for (const std::string& soname : worker.catalogue.libraries) {
      const std::string version =
          is_libtorch(soname) ? found.libtorch_release : library_version(soname, found.library_path);
      if (!version.empty()) versions.emplace(soname, version);
    }
  }
  return versions;
}

bool build_on_demand(const Workers& workers, const std::set<std::string>& benchmarks) {
  const bool built_onnx = run_builder("GPUVET_ONNX_BUILDER", workers, benchmarks, is_absent_onnx);
  return run_builder("GPUVET_TORCH_BUILDER", workers, benchmarks, uses_libtorch) || built_onnx;
}

std::optional<std::string> why_unavailable(const Workers& workers, std::string_view benchmark) {
  const Worker* worker = workers.offering(benchmark);
  if (worker == nullptr) return fmt::format("no worker offers {}", benchmark);
  std::string obstacle = availability(*worker).obstacle;
  return obstacle.empty() ? std::nullopt : std::optional(std::move(obstacle));
}

}  // namespace gpuvet::launch
