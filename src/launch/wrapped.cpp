#include "launch/wrapped.hpp"

#include <fmt/format.h>

#include "base/search_path.hpp"
#include "launch/libraries.hpp"

namespace gpuvet::launch {

std::map<std::string, std::string> missing_programs() {
  std::map<std::string, std::string> missing;
  for (const auto& [benchmark, program] : {std::pair{"disk-benchmark", "fio"},
                                           {"tensorrt-inference", "trtexec"},
                                           {"ib-loopback", "ib_write_bw"},
                                           {"ib-traffic", "ib_write_bw"}}) {
    if (!find_wrapped_program(program)) missing.emplace(benchmark, fmt::format("{} is not installed", program));
  }
  for (const char* package : {"torch", "torchvision", "onnx"}) {
    if (has_python_package(package)) continue;
    for (const char* benchmark : {"ort-inference", "tensorrt-inference"}) {
      missing.emplace(benchmark, fmt::format("exporting its models needs the Python package {}", package));
    }
  }
  return missing;
}

}  // namespace gpuvet::launch
