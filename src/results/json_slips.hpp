#pragma once

#include <string_view>

namespace gpuvet::results {

/// Why a text that should be one JSON object of numbers is none, and what to do, if the cause is a common slip of a
/// person or a script. Else empty.
std::string_view slip_in_json(std::string_view text);

}  // namespace gpuvet::results
