#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "judge/verdict.hpp"

namespace gpuvet::report {

/// A check and the part that it failed on, as a reason spells them. The part is empty for the host.
using Fault = std::pair<std::string, std::string>;

/// Why gpuvet drained a node. The scheduler's reason holds all of it, so it outlives a reboot of a diskless node:
/// "gpuvet: GPU 3 (serial 165): It is slow. (awaits mem-bw/h2d_bw@5f2c1a2b)".
struct DrainReason {
  std::string summary;
  /// Each must pass before the node is resumed.
  std::set<Fault> faults;
};

struct DrainPolicy {
  bool on_warning = false;
  bool on_incomplete = false;
};

/// None if the verdict of `command` gives no cause to drain.
std::optional<DrainReason> drain_reason(const judge::Verdict& verdict, const std::string& command, DrainPolicy policy);

/// A later fault must not make an earlier one forgotten.
DrainReason merged(DrainReason earlier, const DrainReason& later);

/// The faults that this verdict does not show to be gone, because it did not look at them.
std::set<Fault> not_cleared(const DrainReason& reason, const judge::Verdict& verdict, const std::string& command);

/// One line of ASCII.
std::string to_text(const DrainReason& reason);
std::string to_text(const std::set<Fault>& faults);
/// None unless the text is as to_text() leaves it. A reason that someone has added to is theirs.
std::optional<DrainReason> parse_drain_reason(const std::string& text);

}  // namespace gpuvet::report
