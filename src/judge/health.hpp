#pragma once

#include <optional>
#include <vector>

#include "judge/verdict.hpp"
#include "results/job_result.hpp"

namespace gpuvet::judge {

/// What a check's passive readings say. What `so_far` already says of a part is not repeated.
std::vector<Finding> health_findings(const results::NodeResults& node, const std::vector<Finding>& so_far);

/// The verdict of `node health`.
Verdict judge_health(const machine::Inventory& inventory, const machine::Health& health,
                     std::optional<int> expect_gpus);

}  // namespace gpuvet::judge
