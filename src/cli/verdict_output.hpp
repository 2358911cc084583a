#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_spec.hpp"
#include "cli/console.hpp"
#include "judge/verdict.hpp"

namespace gpuvet::cli {

/// How `check` and `node health` hand over their verdict.
struct VerdictOptions {
  bool strict = false;
  std::optional<std::string> format;
  bool slurm_drain = false;
  bool slurm_drain_incomplete = false;
  std::optional<std::string> slurm_node;
  std::optional<std::string> slurm_timeout;

  /// Whether a scheduler or a monitoring system would take what comes out for the state of the machine.
  bool is_for_scheduler() const {
    return format || slurm_drain || slurm_drain_incomplete || slurm_node || slurm_timeout;
  }
};

void add_verdict_options(std::vector<Option>& options, VerdictOptions& verdict);

/// What a command came to.
struct Judged {
  judge::Verdict verdict;
  /// The form for people, which may be coloured.
  std::string text;
  /// A last line for standard error.
  std::string remark = {};
  /// The signal that cut it short.
  std::optional<int> signal = {};
};

/// Refuses options that do not go together, does the work, hands its verdict over as they ask, and gives the exit code.
/// `command` is "check" or "node health".
int deliver(const Console& console, const VerdictOptions& options, const std::string& command,
            const std::function<Judged()>& work);

/// The verdicts that `deliver` last saved on this machine, in Prometheus's text format. Empty if there are none.
std::string last_verdict_metrics();

}  // namespace gpuvet::cli
