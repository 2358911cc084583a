#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace gpuvet::machine {

// Sandboxes leave out any part of /sys and /proc, so nothing here throws: what cannot be read is empty.

/// An absolute path of /sys, /proc or /dev, moved under GPUVET_SYSROOT if that is set.
fs::path system_path(const fs::path& path);

bool is_present(const fs::path& path);
/// Without the white space around it.
std::string read_value(const fs::path& path);
std::optional<std::int64_t> read_integer(const fs::path& path);
/// The last part of a symbolic link's target.
std::string link_name(const fs::path& path);
/// Sorted.
std::vector<std::string> names_in(const fs::path& folder);

/// From lines like "key: value" or "key value", the first with that key.
std::string value_of(std::string_view text, std::string_view key);

/// False in a container, where a process's number is not the one that the kernel's drivers know it by.
bool in_first_pid_namespace();

}  // namespace gpuvet::machine
