#include "base/environment.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"

namespace gpuvet {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string host_name() {
  std::array<char, 256> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0) throw_errno("cannot read the host name");
  return name.data();
}

std::string_view version() { return GPUVET_VERSION; }

std::filesystem::path install_root() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.parent_path().filename() == "libexec" ? folder.parent_path().parent_path() : folder.parent_path();
}

std::filesystem::path libexec_folder() { return install_root() / "libexec" / "gpuvet"; }

std::filesystem::path share_folder() { return install_root() / "share" / "gpuvet"; }

std::optional<std::filesystem::path> state_folder() {
  const auto folder_in = [](const char* name) {
    return std::filesystem::path(environment_variable(name).value_or(""));
  };
  if (auto given = folder_in("GPUVET_STATE_DIR"); !given.empty()) return given;
  if (::geteuid() == 0) return "/var/lib/gpuvet";
  if (const auto state = folder_in("XDG_STATE_HOME"); state.is_absolute()) return state / "gpuvet";
  if (const auto home = folder_in("HOME"); home.is_absolute()) return home / ".local" / "state" / "gpuvet";
  return std::nullopt;
}

}  // namespace gpuvet
