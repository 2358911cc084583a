#include "base/search_path.hpp"

#include <unistd.h>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuvet {
namespace {

std::vector<std::string> folders_on_path() {
  return split(environment_variable("PATH").value_or("/usr/local/bin:/usr/bin:/bin"), ':');
}

}  // namespace

std::optional<fs::path> find_in_folders(std::string_view name, const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    const fs::path program = fs::path(folder) / name;
    std::error_code error;
    if (!folder.empty() && fs::is_regular_file(program, error) && ::access(program.c_str(), X_OK) == 0) {
      return fs::absolute(program);
    }
  }
  return std::nullopt;
}

std::optional<fs::path> find_on_path(std::string_view name) {
  std::vector<std::string> folders = folders_on_path();
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return find_in_folders(name, folders);
}

std::optional<fs::path> find_wrapped_program(std::string_view name) {
  std::vector<std::string> folders = folders_on_path();
  if (const auto micro = environment_variable("SB_MICRO_PATH")) folders.insert(folders.begin(), *micro + "/bin");
  // A user's PATH lacks these, and the tools of a fabric and of TensorRT are there.
  folders.insert(folders.end(), {"/usr/local/sbin", "/usr/sbin", "/usr/src/tensorrt/bin"});
  return find_in_folders(name, folders);
}

}  // namespace gpuvet
