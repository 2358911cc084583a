#include "cli/suite_run.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "cli/omissions.hpp"
#include "cli/run_score.hpp"
#include "judge/fleet/job_notes.hpp"
#include "judge/suites/suite_verdict.hpp"
#include "report/run_text.hpp"
#include "report/verdict_text.hpp"
#include "suite/plan.hpp"

namespace gpuvet::cli {

void add_output_options(std::vector<Option>& options, OutputOptions& output) {
  options.push_back({"--output-dir", "DIR", "The run folder; by default outputs/<time>", &output.output_dir});
  options.push_back({"--dry-run", "", "Print the plan, and run and write nothing", &output.dry_run});
}

void add_config_options(std::vector<Option>& options, ConfigOptions& config) {
  options.push_back({"-c,--config-file", "FILE", "The suite's file", &config.file});
  options.push_back({"-C,--config-override", "KEY=VALUE", "Change values of the suite", &config.overrides});
}

fs::path suite_path(const ConfigOptions& config, const std::optional<std::string>& suite_name) {
  if (config.file && suite_name) throw InputError("give a suite's name or -c FILE, not both");
  return config.file ? fs::path(*config.file) : suite::find_suite(suite_name.value_or("default"));
}

RunSetup setup_for(std::string command, const fs::path& suite, const ConfigOptions& config) {
  return {.command = std::move(command), .options = {{"suite", suite.string()}, {"overrides", config.overrides}}};
}

SuiteRun load_config(const Session& session, std::string command, const ConfigOptions& config,
                     const std::optional<std::string>& suite_name) {
  const fs::path path = suite_path(config, suite_name);
  return {.setup = setup_for(std::move(command), path, config),
          .suite = suite::load_suite(path, config.overrides, session.workers().benchmarks())};
}

void prepare_suite(const Console& console, Session& session, SuiteRun& run, const OutputOptions& output) {
  for (const std::string& warning : run.suite.warnings) console.warn(warning);
  if (!output.dry_run) {
    std::set<std::string> benchmarks;
    for (const suite::Entry& entry : run.suite.entries) benchmarks.insert(entry.benchmark);
    session.build_workers(benchmarks);
  }
  run.setup.output_dir = output.output_dir;
  run.setup.config = run.suite.resolved_yaml;
  if (!run.suite.expect_gpus.is_null()) run.setup.options["expect_gpus"] = run.suite.expect_gpus;
  // As in SuperBench, of the `exec` processes that share a node only the first is monitored.
  if (const auto& monitor = run.suite.monitor; monitor && run.exec_rank.value_or(0) == 0) {
    run.setup.options["monitor"] = {{"sample_interval", monitor->sample_interval_s},
                                    {"sample_duration", monitor->sample_duration_s}};
  }
}

int run_suite(const Console& console, Session& session, SuiteRun run, const OutputOptions& output) {
  prepare_suite(console, session, run, output);
  const machine::Inventory& inventory = session.survey(suite_survey_limit);
  const std::vector<results::Caveat> omissions = settle_omissions(run.suite, inventory, session.workers());
  if (!omissions.empty()) run.setup.options["caveats"] = to_json(omissions);
  const Round round = run.exec_rank ? suite::plan_exec(run.suite, inventory, *run.exec_rank, run.world_rank)
                                    : suite::plan_suite(run.suite, inventory);
  if (!run.exec_rank) {
    for (const std::string& warning : suite::plan_warnings(run.suite, inventory)) console.warn(warning);
    record_skips(run.setup.options, run.suite, {{round}});
  }
  if (std::ranges::any_of(round, [](const Stage& stage) { return stage.jobs.front().cpu_fallback; })) {
    console.warn(
        "this machine has no GPU and no GPU driver, so no_gpu is set wherever a benchmark has it: those run on the "
        "CPU");
  }
  if (output.dry_run) {
    for (const results::Caveat& omission : omissions) console.say(omission.message);
    const Json plan{{"format", results::run_format}, {"rounds", Json::array({to_json(round)})}};
    print(console.json ? dump_json(with_skips(plan, run.setup.options), 2) + '\n'
                       : report::plan_text(inventory, round) + skips_text(run.setup.options));
    return static_cast<int>(ExitCode::ok);
  }
  warn_of_skips(console, run.setup.options);
  session.begin(run.setup);
  if (output.gets_info) session.gather_info();
  session.run([&](const results::NodeResults& node, Seconds /*left*/) { return node.jobs.empty() ? round : Round{}; });
  return conclude(console, session);
}

int conclude(const Console& console, Session& session) {
  const judge::Verdict verdict =
      session.finish([&](const results::ComparedResults& node) { return judge::judge_suite(session.record(), node); });
  std::string text;
  if (console.json) {
    judge::JobNotes notes;
    for (const results::JobResult& result : session.results().jobs) notes.add(session.record().node, result);
    for (const std::string& line : notes.lines()) console.say(line);
  } else {
    for (const std::string& part : {report::metrics_text(session.results()), report::scaling_text(session.results())}) {
      if (!part.empty()) text += part + '\n';
    }
    text += report::findings_text(verdict, takes_colour(STDOUT_FILENO));
  }
  print_conclusion(console, verdict, text, session.record(), session.folder());
  console.say("Results are in " + session.folder().string());
  return session.exit_code(verdict, false);
}

}  // namespace gpuvet::cli
