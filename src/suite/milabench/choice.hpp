#pragma once

#include <set>
#include <string>
#include <vector>

#include "suite/milabench/drive.hpp"
#include "suite/milabench/nodes.hpp"

namespace gpuvet::milabench {

/// An entry of the suite with the overrides that reach it.
struct Candidate {
  const Node* entry;
  Node settings;
  /// By the suite alone.
  bool was_enabled = false;
};

/// Those that are enabled, and that --select and --exclude leave. Throws InputError, also if that is none.
std::vector<const Candidate*> choose(const std::vector<Candidate>& candidates, const Options& options,
                                     Problems& problems);

}  // namespace gpuvet::milabench
