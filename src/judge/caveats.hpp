#pragma once

#include "judge/verdict.hpp"
#include "results/run_record.hpp"

namespace gpuvet::judge {

/// Adds what the run's plan left out. Throws InputError.
Verdict with_caveats(Verdict verdict, const results::RunRecord& record);

}  // namespace gpuvet::judge
