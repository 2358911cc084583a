#pragma once

#include <string>

#include "judge/verdict.hpp"

namespace gpuvet::report {

/// Every finding that is not a pass, worst first, and then the verdict. Findings that say the same of several parts
/// are shown once.
std::string findings_text(const judge::Verdict& verdict, bool colour);

}  // namespace gpuvet::report
