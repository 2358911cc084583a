#pragma once

#include <optional>
#include <string>

#include "judge/compare/comparison.hpp"

namespace gpuvet::report {

/// What broke, what changed and what differs around it, and last the gate's verdict if there is a `limit`.
/// Without `in_full`, long lists are cut.
std::string compare_text(const compare::Comparison& comparison, const std::optional<double>& limit, bool in_full,
                         bool colour);

}  // namespace gpuvet::report
