#pragma once

#include "judge/verdict.hpp"
#include "results/run_record.hpp"

namespace gpuvet::judge {

/// With a finding for each entry that the run's plan skipped. Throws InputError.
Verdict with_skips(Verdict verdict, const results::RunRecord& record);

}  // namespace gpuvet::judge
