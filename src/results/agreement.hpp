#pragma once

#include "results/job_result.hpp"

namespace gpuvet::results {

/// Adds a Mismatch for each GPU whose answer to some work is not that of most GPUs of its model, once for each test.
/// Where there is no majority, as between two, all of them get one, since one at least is faulty. Its detail has
/// "work", "disagrees_with" (UUIDs) and "outvoted". No worker can know of it, so the GPU's `_pass` figures become 0.
NodeResults with_disagreements(NodeResults node);

}  // namespace gpuvet::results
