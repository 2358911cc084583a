#pragma once

#include <string>
#include <string_view>

#include "judge/verdict.hpp"

namespace gpuvet::report {

/// `text` in the terminal colour of a status, or as it is without `colour`.
std::string painted(std::string_view text, judge::Status status, bool colour);

}  // namespace gpuvet::report
