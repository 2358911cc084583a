#pragma once

#include "suite/milabench/change.hpp"

// The settings that say whether and where an entry's processes run. These throw InputError.
namespace gpuvet::milabench {

/// How many nodes the entry joins, as milabench's `num_machines`.
std::int64_t machines_of(const Node& entry);

/// `plan`, `num_machines` and `env`. Gives the number of nodes that it then joins.
std::int64_t change_launch(Change& change);

/// `capabilities` and `requires_capabilities`, for an entry that joins so many nodes. Gives whether it is skipped.
bool skip_if_incapable(Change& change, std::int64_t machines);

}  // namespace gpuvet::milabench
