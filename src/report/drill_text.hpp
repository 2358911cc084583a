#pragma once

#include <string>

#include "judge/drill.hpp"

namespace gpuvet::report {

/// A row for each detector, with its worst GPU, between two lines that say it is a drill.
std::string drill_text(const judge::Drill& drill, bool colour);

}  // namespace gpuvet::report
