#include "cli/verdict_output.hpp"

#include <fmt/format.h>

#include <system_error>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "cli/health_options.hpp"
#include "cli/saved_verdicts.hpp"
#include "cli/session.hpp"
#include "cli/slurm_drain.hpp"
#include "cli/verdict_format.hpp"
#include "launch/scontrol.hpp"

namespace gpuvet::cli {
namespace {

/// Slurm's own MessageTimeout. After a whole check, it is still well within the 60 s of a HealthCheckProgram.
constexpr Seconds default_slurm_limit{10};

std::optional<DrainSetup> drain_setup(const VerdictOptions& options) {
  if (!options.slurm_drain) {
    if (!options.slurm_node && !options.slurm_timeout && !options.slurm_drain_incomplete) return std::nullopt;
    throw InputError("--slurm-node, --slurm-timeout and --slurm-drain-incomplete need --slurm-drain");
  }
  std::optional<std::string> node = options.slurm_node;
  if (const auto given = environment_variable("SLURMD_NODENAME"); !node && given != "") node = given;
  if (node && !launch::is_one_node_name(*node)) {
    throw InputError(fmt::format("{}: '{}' is not the name of one node",
                                 options.slurm_node ? "--slurm-node" : "SLURMD_NODENAME", printable(*node)));
  }
  return DrainSetup{.node = node,
                    .policy = {.on_warning = options.strict, .on_incomplete = options.slurm_drain_incomplete},
                    .limit = options.slurm_timeout ? parse_time_option("--slurm-timeout", *options.slurm_timeout)
                                                   : default_slurm_limit};
}

/// It makes a pass incomplete, and leaves a failure what it is.
void add_error(judge::Verdict& verdict, const char* code, const char* check, std::string message) {
  verdict.findings.insert(
      verdict.findings.begin(),
      {.status = judge::Status::error, .code = code, .check = check, .message = std::move(message)});
}

void try_to_save(const Console& console, const report::DatedVerdict& dated) {
  try {
    save_verdict(dated);
  } catch (const std::system_error& error) {
    if (console.verbose) console.say(fmt::format("The verdict is not saved for node monitor: {}", error.what()));
  }
}

void tell(const Console& console, const DrainResult& result) {
  if (result.action == DrainAction::error) {
    Console{}.fail("Slurm: " + result.message, 0);  // Under --json, the verdict stays the one document.
  } else if (!result.message.empty()) {
    console.say("Slurm: " + result.message);
  }
}

int print_plainly(const Console& console, const Judged& judged, const std::optional<DrainResult>& drained,
                  bool strict) {
  if (console.json) {
    Json document = to_json(judged.verdict);
    if (drained) document["slurm"] = to_json(*drained);
    print_json(document);
  } else {
    print(judged.text);
  }
  const ExitCode code = judged.verdict.exit_code(strict);
  const bool slurm_failed = drained && drained->action == DrainAction::error;
  return static_cast<int>(code == ExitCode::ok && slurm_failed ? ExitCode::incomplete : code);
}

}  // namespace

void add_verdict_options(std::vector<Option>& options, VerdictOptions& verdict) {
  options.insert(
      options.end(),
      {{"--strict", "", "Take a warning for a failure", &verdict.strict},
       {"--format", "NAME", "Print and exit as nagios, npd or prometheus expects", &verdict.format},
       {"--slurm-drain", "", "Drain this node if it fails, and resume it once what failed passes",
        &verdict.slurm_drain},
       {"--slurm-drain-incomplete", "", "Drain it on an incomplete verdict too", &verdict.slurm_drain_incomplete},
       {"--slurm-node", "NAME", "Slurm's name for this node; by default SLURMD_NODENAME or the host's",
        &verdict.slurm_node},
       {"--slurm-timeout", "TIME", "How long to wait for scontrol; by default 10s", &verdict.slurm_timeout}});
}

int deliver(const Console& console, const VerdictOptions& options, const std::string& command,
            const std::function<Judged()>& work) {
  const bool is_plugin = options.format && parse_format(*options.format) != VerdictFormat::prometheus;
  if (options.format && console.json) throw InputError("--format and --json cannot both be given");
  std::optional<DrainSetup> slurm = drain_setup(options);

  const Judged judged = work();
  std::optional<int> signal = judged.signal;
  report::DatedVerdict dated{command, unix_time(), judged.verdict};
  if (signal) {
    add_error(dated.verdict, "interrupted", "gpuvet", fmt::format("gpuvet was stopped by signal {}.", *signal));
    if (slurm) slurm->policy.on_incomplete = false;
  }
  // Before anything is written, since that can block or fail.
  const auto drained = slurm ? std::optional(act_on_slurm(*slurm, dated.verdict, command)) : std::nullopt;
  try_to_save(console, dated);
  if (drained && drained->action == DrainAction::error) {
    add_error(dated.verdict, "slurm-error", "slurm", drained->message);
    if (!signal) signal = drained->signal;
  }

  const int code = options.format ? print_formatted(parse_format(*options.format), dated, options.strict)
                                  : print_plainly(console, judged, drained, options.strict);
  if (!judged.remark.empty()) console.say(judged.remark);
  if (drained) tell(console, *drained);
  // A plugin has no code for a signal, and a fault that was found before it came is still a fault.
  return signal && !is_plugin ? signal_exit_code(*signal) : code;
}

std::string last_verdict_metrics() { return report::verdict_metrics(saved_verdicts()); }

}  // namespace gpuvet::cli
