#include "judge/check.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <memory>

#include "base/environment.hpp"
#include "cli/check_steps.hpp"
#include "cli/commands.hpp"
#include "cli/fleet_commands.hpp"
#include "cli/health_options.hpp"
#include "cli/hosts.hpp"
#include "cli/session.hpp"
#include "cli/verdict_output.hpp"
#include "judge/check_tests.hpp"
#include "judge/reference.hpp"
#include "report/check_table.hpp"
#include "report/drill_text.hpp"
#include "report/verdict_text.hpp"

namespace gpuvet::cli {
namespace {

struct CheckOptions {
  std::optional<std::string> budget;
  std::optional<std::string> expect_gpus;
  HealthOptions health;
  bool drill = false;
  VerdictOptions verdict;
  std::optional<std::string> output_dir;
  HostOptions hosts;
};

judge::CheckSetup setup_for(const CheckOptions& options, const launch::Workers& workers) {
  judge::CheckSetup setup;
  if (options.budget) setup.budget = parse_time_option("--budget", *options.budget);
  if (options.expect_gpus) setup.expect_gpus = parse_expected_gpus(*options.expect_gpus);

  const fs::path path = share_folder() / "data" / "reference.json";
  auto reference = parse_json(read_user_text(path, mib));
  if (!reference) throw InputError(path.string() + " is not JSON");
  setup.reference = std::move(*reference);

  add_workers(setup, workers);
  return setup;
}

const machine::Inventory& survey(Session& session, const judge::CheckSetup& setup) {
  const machine::Inventory& inventory = session.survey(setup.budget * survey_share_of_budget);
  // Damaged reference data is refused now, and not when the first figures are in.
  for (const machine::Gpu& gpu : inventory.gpus) judge::expectation_for(setup.reference, gpu, setup.libraries);
  return inventory;
}

RunSetup recorded_setup(const CheckOptions& options, const judge::CheckSetup& setup) {
  Json recorded = to_json(setup);
  recorded["health"] = to_json(health_policy(options.health));
  if (options.verdict.strict) recorded["strict"] = true;
  return {.command = "check", .options = recorded, .output_dir = options.output_dir};
}

void begin(const Console& console, Session& session, const RunSetup& setup) {
  begin_somewhere(console, setup, [&](const RunSetup& tried) { session.begin(tried); });
}

Judged check(const Console& console, const CheckOptions& options) {
  const auto start = Clock::now();
  Session session(console);
  const judge::CheckSetup setup = setup_for(options, session.workers());
  const RunSetup recorded = recorded_setup(options, setup);

  survey(session, setup);
  begin(console, session, recorded);
  measure_for_check(
      setup, session.workers(), start, [&](Seconds limit) { session.read_health(limit); },
      [&](const Planner& planner, Clock::time_point deadline) { session.run(planner, deadline); });
  const judge::Verdict verdict = session.finish(
      [&](const results::ComparedResults& node) { return judge_check(setup, node, session.stopped_by().has_value()); });

  const bool colour = takes_colour(STDOUT_FILENO);
  return {
      .verdict = verdict,
      .text =
          report::check_table(session.results().inventory, verdict, colour) + report::findings_text(verdict, colour),
      .remark = fmt::format("Checked in {:.1f} s. Results are in {}", since(start).count(), session.folder().string()),
      .signal = session.stopped_by()};
}

int drill(const Console& console, const CheckOptions& options) {
  if (options.verdict.is_for_scheduler()) {
    throw InputError("--drill gives no verdict, so it cannot go with --format or the --slurm options");
  }
  if (options.verdict.strict || options.expect_gpus ||
      to_json(health_policy(options.health)) != to_json(machine::HealthPolicy{})) {
    throw InputError("--drill does not judge the machine, so it takes only --budget, --output-dir and --json");
  }
  const auto start = Clock::now();
  Session session(console);
  const judge::CheckSetup setup = setup_for(options, session.workers());
  const auto deadline = after(setup.budget - since(start));

  const auto tests = drill_tests(setup, survey(session, setup));
  begin(console, session, {.command = "check --drill", .options = to_json(setup), .output_dir = options.output_dir});
  console.say("This is a drill: the wrong answers and low figures that follow are planted.");
  session.run(check_planner(setup, tests, session.workers()), deadline);
  const judge::Drill result = session.finish_drill(setup);
  if (console.json) {
    print_json(to_json(result));
  } else {
    print(report::drill_text(result, takes_colour(STDOUT_FILENO)));
  }
  console.say(fmt::format("Drilled in {:.1f} s. Results are in {}", since(start).count(), session.folder().string()));
  const auto signal = session.stopped_by();
  return signal ? signal_exit_code(*signal) : static_cast<int>(result.exit_code());
}

int check_others(const Console& console, const CheckOptions& options, Reach reach) {
  if (options.drill || options.verdict.is_for_scheduler()) {
    throw InputError(
        "--drill, --format and --slurm-drain are for this machine alone; for a fleet, use --json and bad-nodes.txt");
  }
  const launch::Workers workers = find_workers(console);
  return check_fleet(console, std::move(reach), workers, recorded_setup(options, setup_for(options, workers)),
                     options.verdict.strict);
}

}  // namespace

CommandSpec check_spec() {
  const auto options = std::make_shared<CheckOptions>();
  CommandSpec spec{
      .name = "check",
      .summary = "Tell whether each GPU of this machine, or of a fleet, performs as its hardware should",
      .options = {{"--budget", "TIME", "The time that each machine may take; by default 30s", &options->budget},
                  {"--expect-gpus", "N", "Fail with fewer GPUs than this; 0 for a machine with none",
                   &options->expect_gpus},
                  {"--drill", "", "Give no verdict: plant faults, and show that each is found", &options->drill},
                  {"--output-dir", "DIR", "The run folder; by default outputs/<time>", &options->output_dir}},
      .run = [options](const Console& console) {
        Reach reach = reach_of(console, options->hosts);
        if (!reach.is_just_this_machine()) return check_others(console, *options, std::move(reach));
        if (options->drill) return drill(console, *options);
        return deliver(console, options->verdict, "check", [&] { return check(console, *options); });
      }};
  add_health_options(spec.options, options->health);
  add_verdict_options(spec.options, options->verdict);
  add_host_options(spec.options, options->hosts);
  return spec;
}

}  // namespace gpuvet::cli
