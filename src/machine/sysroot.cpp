#include "machine/sysroot.hpp"

#include <algorithm>
#include <system_error>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuvet::machine {

fs::path system_path(const fs::path& path) {
  const std::string root = environment_variable("GPUVET_SYSROOT").value_or("");
  return root.empty() ? path : root / path.relative_path();
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

std::string read_value(const fs::path& path) { return std::string(trim(read_if_readable(path).value_or(""))); }

std::optional<std::int64_t> read_integer(const fs::path& path) { return parse_integer(read_value(path)); }

std::string link_name(const fs::path& path) {
  std::error_code error;
  return fs::read_symlink(path, error).filename();
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string value_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key) || line.find_first_of(": \t", key.size()) != key.size()) continue;
    const std::string_view rest = trim(line.substr(key.size()));
    return std::string(rest.starts_with(':') ? trim(rest.substr(1)) : rest);
  }
  return {};
}

bool in_first_pid_namespace() {
  // The kernel fixes this inode number, as PROC_PID_INIT_INO.
  return link_name(system_path("/proc/self/ns/pid")) == "pid:[4026531836]";
}

}  // namespace gpuvet::machine
