#pragma once

#include <vector>

#include "judge/verdict.hpp"
#include "results/job_result.hpp"

namespace gpuvet::judge {

/// Fails each GPU whose answer to some work is not that of most GPUs of its model, once for each test. Where there is
/// no majority, as between two, it fails them all, since one at least is faulty.
std::vector<Finding> disagreements(const results::NodeResults& node);

}  // namespace gpuvet::judge
