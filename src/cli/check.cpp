#include "judge/check.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/environment.hpp"
#include "cli/commands.hpp"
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

/// A driver that is not kept loaded takes a second or so to wake each GPU.
constexpr double survey_share_of_budget = 0.5;
/// A passive reading takes a tenth of a second on one GPU that is awake, and much longer on eight that are not.
constexpr double health_share_of_budget = 0.1;
constexpr Seconds least_health_share{0.8};
/// What a reading that hangs takes beyond its limit.
constexpr Seconds time_to_give_up{0.3};
/// A budget may be overrun by 2 s. The rest of those is for judging, writing and printing.
constexpr Seconds overrun_for_driver{1.6};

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

  for (const auto& test : judge::check_tests()) {
    if (const auto reason = launch::why_unavailable(workers, test.benchmark())) {
      setup.unavailable[test.benchmark()] = *reason;
    }
  }
  for (const auto& worker : workers.all) {
    setup.libraries.insert(setup.libraries.end(), worker.catalogue.libraries.begin(), worker.catalogue.libraries.end());
  }
  return setup;
}

/// So that the check ends in time even if every reading that is left hangs.
Seconds health_limit(Seconds budget, Seconds spent, int readings_left) {
  const Seconds room = (budget + overrun_for_driver - spent) / readings_left - time_to_give_up;
  return std::clamp(room, Seconds(0), std::max(budget * health_share_of_budget, least_health_share));
}

/// A verdict matters more than where its files go, and an operator may stand in a folder that is not theirs.
void begin_somewhere(const Console& console, Session& session, RunSetup setup) {
  try {
    session.begin(setup);
  } catch (const InputError&) {
    if (setup.output_dir) throw;
    const std::string given = environment_variable("TMPDIR").value_or("");
    std::string folder = (fs::path(given.empty() ? "/tmp" : given) / "gpuvet-check-XXXXXX").string();
    if (::mkdtemp(folder.data()) == nullptr) throw;
    console.warn("outputs/ cannot be written here, so the results go to the temporary folder " + folder);
    setup.output_dir = folder;
    session.begin(setup);
  }
}

const machine::Inventory& survey(Session& session, const judge::CheckSetup& setup) {
  const machine::Inventory& inventory = session.survey(setup.budget * survey_share_of_budget);
  // Damaged reference data is refused now, and not when the first figures are in.
  for (const machine::Gpu& gpu : inventory.gpus) judge::expectation_for(setup.reference, gpu, setup.libraries);
  return inventory;
}

void run_tests(Session& session, const judge::CheckSetup& setup, const std::vector<judge::CheckTest>& tests,
               Clock::time_point deadline) {
  const auto catalogue = session.workers().benchmarks();
  session.run([&](const results::NodeResults& node,
                  Seconds left) { return next_check_round(setup, tests, catalogue, node, left); },
              deadline);
}

Judged check(const Console& console, const CheckOptions& options) {
  const auto start = Clock::now();
  require_this_machine(options.hosts);
  Session session(console);
  const judge::CheckSetup setup = setup_for(options, session.workers());
  Json recorded = to_json(setup);
  recorded["health"] = to_json(health_policy(options.health));
  const auto deadline = after(setup.budget - since(start));

  survey(session, setup);
  begin_somewhere(console, session, {.command = "check", .options = recorded, .output_dir = options.output_dir});
  session.read_health(health_limit(setup.budget, since(start), 2));
  run_tests(session, setup, judge::check_tests(), deadline);
  // Counters that rise and errors that are logged under load say more than those of an idle machine.
  session.read_health(health_limit(setup.budget, since(start), 1));
  const judge::Verdict verdict = session.finish(
      [&](const results::NodeResults& node) { return judge_check(setup, node, session.stopped_by().has_value()); });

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
  require_this_machine(options.hosts);
  Session session(console);
  const judge::CheckSetup setup = setup_for(options, session.workers());
  const auto deadline = after(setup.budget - since(start));

  const auto tests = drill_tests(setup, survey(session, setup));
  begin_somewhere(console, session,
                  {.command = "check --drill", .options = to_json(setup), .output_dir = options.output_dir});
  console.say("This is a drill: the wrong answers and low figures that follow are planted.");
  run_tests(session, setup, tests, deadline);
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

}  // namespace

CommandSpec check_spec() {
  const auto options = std::make_shared<CheckOptions>();
  CommandSpec spec{
      .name = "check",
      .summary = "Tell whether each GPU of this machine performs as its hardware should",
      .options = {{"--budget", "TIME", "The time that it may take; by default 30s", &options->budget},
                  {"--expect-gpus", "N", "Fail with fewer GPUs than this; 0 for a machine with none",
                   &options->expect_gpus},
                  {"--drill", "", "Give no verdict: plant faults, and show that each is found", &options->drill},
                  {"--output-dir", "DIR", "The run folder; by default outputs/<time>", &options->output_dir}},
      .run = [options](const Console& console) {
        if (options->drill) return drill(console, *options);
        return deliver(console, options->verdict, "check", [&] { return check(console, *options); });
      }};
  add_health_options(spec.options, options->health);
  add_verdict_options(spec.options, options->verdict);
  add_host_options(spec.options, options->hosts);
  return spec;
}

}  // namespace gpuvet::cli
