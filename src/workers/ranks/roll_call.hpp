#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/events.hpp"
#include "workers/ranks/member.hpp"

namespace gpuvet::ranks {

/// A rank's answer to a roll call.
struct Whereabouts {
  /// Goes up as it enters and as it leaves each step that the ranks take together, so it is odd within one.
  std::uint64_t position = 0;
  /// Completes "is stuck in ...".
  std::string doing;
  /// How long it may yet go without progress. It has stalled at 0.
  double patience_s = 0;
};

/// Why the ranks cannot go on.
struct Breakdown {
  enum class Kind {
    silent,   ///< They did not answer.
    behind,   ///< They are stuck before a step that the others have reached.
    waiting,  ///< All are in the same step, and none gets on.
    stuck,    ///< Each is stuck in work of its own.
    gone,     ///< Its connection closed.
    failed,   ///< It said so.
  };
  Kind kind = Kind::silent;
  std::vector<int> culprits;
  /// What the first of them was doing, or its error.
  std::string detail = {};
};

/// The answers are by rank, with none for a rank that gave none. None if all answered and one still makes progress.
std::optional<Breakdown> judge_roll_call(const std::vector<std::optional<Whereabouts>>& answers);

/// What `rank`, which is in `doing`, ends with.
Problem problem_of(const Breakdown& breakdown, const std::vector<Member>& members, int rank, const std::string& doing,
                   double stall_timeout_s);

}  // namespace gpuvet::ranks
