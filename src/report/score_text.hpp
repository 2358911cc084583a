#pragma once

#include <string>

#include "judge/score/score.hpp"

namespace gpuvet::report {

/// milabench's table, then what was skipped and what failed, the failure rate and the Score.
std::string score_text(const score::Table& table, bool in_full, bool colour);

}  // namespace gpuvet::report
