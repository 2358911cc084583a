#include "launch/worker_loading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launch/libraries.hpp"
#include "launch/libtorch.hpp"
#include "launch/needs.hpp"
#include "launch/tools.hpp"
#include "protocol/onnx_runtime.hpp"

namespace gpuvet::launch {
namespace {

constexpr const char* driver_soname = "libcuda.so.1";
/// Mapping takes milliseconds, unless a library lies on a file system that has stalled.
constexpr Seconds loading_limit{3};

bool needs_nvidia_driver(const Worker& worker) {
  static const std::set<std::string> names{"cuda", "blas", "cublas", "dnn", "nccl"};
  return worker.built_in && names.contains(worker.catalogue.worker);
}

/// The packages build the cuda worker with an older toolkit than the library workers, which share theirs.
int cuda_major_of(const Worker& worker, const Workers& workers) {
  constexpr std::string_view stem = "libcublasLt.so.";
  for (const Worker& other : workers.all) {
    if (!other.built_in || worker.catalogue.worker == "cuda") continue;
    for (const std::string& soname : other.catalogue.libraries) {
      const auto major = soname.starts_with(stem) ? parse_integer(soname.substr(stem.size())) : std::nullopt;
      if (major) return static_cast<int>(*major);
    }
  }
  return GPUVET_CUDA_MAJOR;
}

/// From NVIDIA's table of minor version compatibility.
int least_driver(int cuda_major) { return cuda_major >= 13 ? 580 : 525; }

/// By the name of the library's file, as in libcuda.so.580.65.06; none for one that has no such name, as under WSL.
std::optional<std::int64_t> driver_branch(const std::string& library_path) {
  const std::vector<std::string> parts = split(library_version(driver_soname, library_path), '.');
  return parts.size() > 3 && parts[0] == "libcuda" ? parse_integer(parts[2]) : std::nullopt;
}

std::string driver_obstacle(const std::string& name, int cuda_major, const std::string& library_path) {
  const int least = least_driver(cuda_major);
  if (!loader_finds(driver_soname, library_path)) {
    return fmt::format(
        "the {} worker needs the NVIDIA driver's {}, which was not found; install driver {} or later, or give this "
        "container the GPUs",
        name, driver_soname, least);
  }
  const auto branch = driver_branch(library_path);
  if (!branch || *branch >= least) return {};
  return fmt::format(
      "the {} worker is built for CUDA {}, which needs driver {} or later, and this one is {}; upgrade the driver",
      name, cuda_major, least, *branch);
}

/// NVIDIA's packages on PyPI with the libraries that were not found. Those of CUDA 13's own have no suffix.
std::string wheel_advice(const Worker& worker, int cuda_major, const std::string& library_path) {
  std::set<std::string> wheels;
  for (const std::string& soname : worker.catalogue.libraries) {
    if (loader_finds(soname, library_path)) continue;
    if (soname.starts_with("libcublas")) {
      wheels.insert(cuda_major >= 13 ? fmt::format("'nvidia-cublas=={}.*'", cuda_major) : "nvidia-cublas-cu12");
    }
    if (soname.starts_with("libcudnn.")) wheels.insert(fmt::format("nvidia-cudnn-cu{}", cuda_major));
    if (soname.starts_with("libnccl.")) wheels.insert(fmt::format("nvidia-nccl-cu{}", cuda_major));
  }
  if (wheels.empty()) return {};
  return fmt::format("; `pip install {}` in an active Python environment brings it",
                     join({wheels.begin(), wheels.end()}, " "));
}

/// As ldd does. The libraries that the worker opens by itself are preloaded, so that they are tried too.
std::vector<std::string> loader_command(const Worker& worker, const std::string& library_path) {
  std::vector<std::string> sonames = worker.catalogue.libraries;
  std::erase(sonames, onnx_runtime_soname);
  if (needs_nvidia_driver(worker)) sonames.emplace_back(driver_soname);
  return {"/bin/sh",
          "-c",
          R"(export LD_LIBRARY_PATH="$1" LD_PRELOAD="$2" LD_TRACE_LOADED_OBJECTS=1; exec "$3")",
          "sh",
          library_path,
          join(sonames, " "),
          worker.executable.string()};
}

std::string loader_obstacle(const Worker& worker, const ToolResult& result) {
  const std::string& name = worker.catalogue.worker;
  if (result.cut_short) {
    return fmt::format("the loader of the {} worker {}; check the file systems that hold gpuvet and its libraries",
                       name, result.problem);
  }
  std::set<std::string> missing;
  std::string complaint;
  for (const std::string& line : split(result.errors + '\n' + result.output, '\n')) {
    const std::size_t arrow = line.find(" => not found");
    if (arrow != std::string::npos) missing.emplace(trim(line.substr(0, arrow)));
    if (!complaint.empty()) continue;
    if (const std::size_t at = line.find(": version `"); at != std::string::npos) {
      complaint = fmt::format("{}; use a gpuvet that was built for this system, or a newer one of that library",
                              printable(line.substr(line.find(": ") + 2)));
    } else if (const std::size_t cause = line.find("cannot be preloaded ("); cause != std::string::npos) {
      const std::size_t start = line.find('(', cause) + 1;
      complaint = fmt::format("{} is unusable ({}); install it again", printable(split(line + "''", '\'')[1]),
                              printable(line.substr(start, line.rfind(')') - start)));
    }
  }
  if (!missing.empty()) {
    return fmt::format(
        "the {} worker needs {}, which was not found; install the system's package with it, or add its folder to "
        "LD_LIBRARY_PATH",
        name, printable(join({missing.begin(), missing.end()}, " and ")));
  }
  if (complaint.empty() && !result.problem.empty()) complaint = fmt::format("it {}", result.explanation());
  return complaint.empty() ? "" : fmt::format("the {} worker cannot load: {}", name, complaint);
}

std::vector<std::string> notes_on(const Worker& worker, const std::set<std::string>& missing,
                                  const std::string& library_path) {
  std::vector<std::string> notes;
  for (const BenchmarkSpec& benchmark : worker.catalogue.benchmarks) {
    Json defaults = Json::object();
    for (const ParameterSpec& parameter : benchmark.parameters) defaults[parameter.name] = parameter.default_value;
    for (const std::string& lack : unmet_needs(benchmark, defaults, missing)) {
      notes.push_back(fmt::format("{}: {}", benchmark.name, lack));
    }
  }
  if (!worker.built_in || std::ranges::count(worker.catalogue.libraries, libtorch_soname) == 0) return notes;
  const int least = least_driver(13);
  if (!loader_finds(driver_soname, library_path) || driver_branch(library_path).value_or(least) < least) {
    notes.push_back(fmt::format("only on the CPU: a GPU needs NVIDIA's driver {} or later", least));
  }
  return notes;
}

}  // namespace

std::vector<Loading> try_loading(const Workers& workers, Interrupts& interrupts) {
  const auto missing = missing_needs(workers);
  std::vector<Loading> loadings;
  std::vector<std::size_t> tried;
  std::vector<std::vector<std::string>> commands;
  for (const Worker& worker : workers.all) {
    auto [obstacle, library_path, release] = availability(worker);
    if (needs_nvidia_driver(worker)) {
      const int major = cuda_major_of(worker, workers);
      if (obstacle.empty()) {
        obstacle = driver_obstacle(worker.catalogue.worker, major, library_path);
      } else if (obstacle.find("LD_LIBRARY_PATH") != std::string::npos) {
        obstacle += wheel_advice(worker, major, library_path);
      }
    }
    loadings.push_back({.obstacle = obstacle});
    if (!obstacle.empty()) continue;
    loadings.back().notes = notes_on(worker, missing, library_path);
    // Another's worker may be a script or a static program, which would run.
    if (!worker.built_in) continue;
    tried.push_back(loadings.size() - 1);
    commands.push_back(loader_command(worker, library_path));
  }
  const std::vector<ToolResult> results = run_tools(commands, after(loading_limit), interrupts);
  for (std::size_t i = 0; i < tried.size(); ++i) {
    std::string obstacle = loader_obstacle(workers.all[tried[i]], results[i]);
    if (!obstacle.empty()) loadings[tried[i]] = {.obstacle = std::move(obstacle)};
  }
  return loadings;
}

}  // namespace gpuvet::launch
