#pragma once

#include "judge/check_tests.hpp"
#include "results/job_result.hpp"

namespace gpuvet::judge {

/// What a GPU worker takes to start and to leave, as this machine has shown it in the first test.
Seconds start_time(const results::NodeResults& node);

/// Whether a job that was stopped for time had been given too little of it, as opposed to hanging on a GPU.
bool only_lacked_time(const CheckTest& test, const results::JobResult& result, const results::NodeResults& node);

}  // namespace gpuvet::judge
