#pragma once

#include <vector>

#include "judge/verdict.hpp"
#include "results/job_result.hpp"

namespace gpuvet::judge {

/// What a check's passive readings say. What `so_far` already says of a part is not repeated.
inline std::vector<Finding> health_findings(const results::NodeResults&, const std::vector<Finding>& /*so_far*/) {
  return {};
}

}  // namespace gpuvet::judge
