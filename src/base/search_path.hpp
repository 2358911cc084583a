#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace gpuvet {

/// The first program of that name on PATH. Relative entries do not count, since they would run whatever lies in the
/// working folder.
std::optional<fs::path> find_on_path(std::string_view name);

/// The first program of that name in the folders, by its absolute path.
std::optional<fs::path> find_in_folders(std::string_view name, const std::vector<std::string>& folders);

/// One that a benchmark wraps: in $SB_MICRO_PATH/bin, on PATH, or where its package puts it.
std::optional<fs::path> find_wrapped_program(std::string_view name);

}  // namespace gpuvet
