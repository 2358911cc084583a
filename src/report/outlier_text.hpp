#pragma once

#include <string>

#include "judge/outliers/outliers.hpp"

namespace gpuvet::report {

/// The groups, every finding that is not a pass, and the verdict. Findings that say the same of several nodes are shown
/// once.
std::string outlier_text(const judge::Outliers& outliers, bool colour);

}  // namespace gpuvet::report
