#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "launch/interrupts.hpp"

namespace gpuvet::launch {

/// What a short-lived program printed, whether or not it ended well.
struct ToolResult {
  std::string output;
  std::string errors;
  /// Empty if it exited with 0. Otherwise a clause to follow its name: "was not found", "gave no answer in time".
  std::string problem;
  bool cut_short = false;

  /// The problem, with the first line that the program gave about it.
  std::string explanation() const;
};

/// Runs the programs side by side in the C locale, with no shell, and kills those left at the deadline or on a signal.
/// A bare name is looked for on PATH and then in the usual folders, since a scheduler's hooks have no PATH and a user's
/// lacks sbin. The search is the child's, so a stalled file system on PATH cannot hold this process either.
std::vector<ToolResult> run_tools(const std::vector<std::vector<std::string>>& commands, Clock::time_point deadline,
                                  Interrupts& interrupts);

}  // namespace gpuvet::launch
