#pragma once

#include <set>
#include <string>

#include "judge/health_case.hpp"

namespace gpuvet::judge {

/// The findings of every passive check but those `left_out`, less the steps that stalled.
Findings passive_findings(const HealthScope& scope, const std::set<std::string>& left_out);

}  // namespace gpuvet::judge
