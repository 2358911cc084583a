#pragma once

#include <vector>

#include "judge/verdict.hpp"
#include "results/agreement.hpp"
#include "results/run_record.hpp"

// What a run of a suite does not show, though each of its jobs may have gone well. All of these throw InputError.
namespace gpuvet::judge {

/// Adds the node's missing GPUs, and its weighted jobs that left a hole in the Score, to its findings.
void add_gaps(std::vector<Finding>& findings, const results::RunRecord& record, const results::NodeResults& node);

/// Adds what the plan left out, on one machine or in a fleet.
void add_omissions(std::vector<Finding>& findings, const results::RunRecord& record);

/// judge_run with both, for a run on one machine.
Verdict judge_suite(const results::RunRecord& record, const results::ComparedResults& node);

}  // namespace gpuvet::judge
