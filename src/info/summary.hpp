#pragma once

#include <string>

#include "base/json.hpp"

namespace gpuvet::info {

/// sys_info.json on one screen, safe for a terminal.
std::string summary_text(const Json& document);

}  // namespace gpuvet::info
