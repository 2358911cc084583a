#pragma once

#include <vector>

#include "judge/verdict.hpp"
#include "results/agreement.hpp"

namespace gpuvet::judge {

/// What went wrong in a job, whatever its figures: wrong answers fail; a crash, a timeout, a problem or no launch at
/// all is an error. Empty for a job that went well.
std::vector<Finding> job_faults(const machine::Inventory& inventory, const results::JobResult& result);

/// The verdict of `run`, `exec` and `benchmark run`: whether each job ran and gave right answers, with a warning for
/// heat and the power brake. Speeds are not judged, since a suite's sizes need not be ones at which a limit can be
/// reached.
Verdict judge_run(const results::ComparedResults& node);

}  // namespace gpuvet::judge
