#include "launch/libtorch.hpp"

#include <fmt/format.h>

#include <set>
#include <vector>

#include "base/text.hpp"
#include "launch/libraries.hpp"

namespace gpuvet::launch {
namespace {

/// What a line `name = '...'` or `name: type = '...'` of the wheel's version.py sets; empty if there is none.
std::string value_in(const std::string& text, const std::string& name) {
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> parts = split(line, '\'');
    if (parts.size() == 3 && trim(line.substr(0, line.find_first_of(":="))) == name) return parts[1];
  }
  return {};
}

}  // namespace

LibTorch find_libtorch(const std::string& library_path, bool for_rocm) {
  std::set<std::string> refused;
  for (const fs::path& candidate : torch_folders(for_rocm ? rocm_libtorch_soname : libtorch_soname, library_path)) {
    std::error_code error;
    const fs::path folder = fs::canonical(candidate, error);
    const std::string text = read_if_readable(folder.parent_path() / "version.py").value_or("");
    const std::string release = value_in(text, "__version__");
    const std::string cuda = value_in(text, "cuda");
    if (release.starts_with("2.11.") && (for_rocm || cuda.starts_with("13.")))
      return {.folder = folder, .release = release};
    const std::string what =
        release.empty() ? "one of unknown release" : release + (for_rocm ? "" : " for CUDA " + cuda);
    refused.insert(fmt::format("{} in {}", printable(what, 60), folder.string()));
  }
  return {.obstacle = fmt::format(
              "LibTorch 2.11 for {}, and {}; {} in a Python environment and activate "
              "it, or add that wheel's torch/lib to LD_LIBRARY_PATH",
              for_rocm ? "ROCm" : "CUDA 13",
              refused.empty() ? "none was found" : "found only " + join({refused.begin(), refused.end()}, " and "),
              for_rocm ? "install that wheel" : "run `pip install torch==2.11.0`")};
}

}  // namespace gpuvet::launch
