#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace gpuvet::cli {

/// Makes the folder that --output-dir names, or outputs/<time> without it. Throws InputError if it cannot be written.
fs::path make_output_folder(const std::optional<std::string>& given);

}  // namespace gpuvet::cli
