#pragma once

#include <cstddef>
#include <set>

#include "results/job_result.hpp"

namespace gpuvet::results {

/// Results whose GPUs' answers have been held against each other. Whatever concludes a run takes these.
struct ComparedResults : NodeResults {
  /// The places in `jobs` of those that it changed.
  std::set<std::size_t> blamed_jobs = {};
};

/// Adds a Mismatch for each GPU whose answer to some work is not that of most GPUs of its model, once for each test.
/// Where there is no majority, as between two, all of them get one, since one at least is faulty. Its detail has
/// "work", "disagrees_with" (UUIDs) and "outvoted". No worker can know of it, so the GPU's `_pass` figures become 0.
ComparedResults with_disagreements(NodeResults uncompared);

}  // namespace gpuvet::results
