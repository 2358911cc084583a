#include <algorithm>

#include "base/environment.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "workers/host/program.hpp"
#include "workers/host/program_report.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/usage.hpp"

namespace gpuvet::benchmarks {
namespace {

/// Each progress event is stored, so a program that sends one for every step must not fill the disk.
constexpr Seconds progress_interval{0.5};
/// For a filter in the background, such as `tee`, to pass on the last records after the shell has exited.
constexpr Seconds background_grace{1.0};

/// Until the program ends or asks to be stopped.
void follow(sdk::Job& job, host::Program& program, host::ProgramReport& report) {
  auto next_progress = Clock::now();
  auto give_up = Clock::time_point::max();
  while (!program.ended() && !report.stopped()) {
    job.checkpoint();
    if (program.exited()) give_up = std::min(give_up, after(background_grace));
    program.read();
    if (Clock::now() > give_up) {
      job.note("a process in the background still held DATA_FD after the command had ended, and was not waited for");
      return;
    }
    if (Clock::now() < next_progress) continue;
    if (const auto progress = report.take_progress()) {
      job.progress(*progress);
      next_progress = after(progress_interval);
    }
  }
}

/// Only UUIDs, as `proc_num: auto` gives them: which GPU an index means cannot be known without loading CUDA.
void follow_visible_gpus(sdk::Job& job) {
  const std::vector<std::string> names = split(environment_variable("CUDA_VISIBLE_DEVICES").value_or(""), ',');
  const auto is_uuid = [](const std::string& name) { return name.starts_with("GPU-") || name.starts_with("MIG-"); };
  if (!std::ranges::all_of(names, is_uuid)) return;
  for (const std::string& name : names) job.usage().add(name);
}

/// The power is that between a rate's first and last records, which leaves out the time that a program takes to load.
void publish_per_watt(sdk::Job& job, const host::ProgramReport& report, const Figure& figure) {
  if (figure.better == Better::lower || (!sdk::is_rate(figure.unit) && figure.metric != "rate")) return;
  const auto watts = job.usage().mean_power("", report.span_of(figure.metric));
  if (!watts) return;
  const Figure efficiency = sdk::per_watt(figure, *watts);
  if (job.usage().claim(efficiency.metric)) job.report(efficiency);
}

void publish(sdk::Job& job, const host::ProgramReport& report, const host::Program::Outcome& outcome) {
  const std::vector<Figure> figures = report.figures();
  for (const Figure& figure : figures) job.report(figure);
  for (const Figure& figure : figures) publish_per_watt(job, report, figure);
  if (std::ranges::count(figures, "wall_time", &Figure::metric) == 0)
    job.report("wall_time", outcome.wall_time.count());

  std::vector<Problem> problems = report.problems();
  if (outcome.wait_status != 0 && !report.stopped()) {
    problems.push_back({.return_code = return_code::tool_failed,
                        .message = "the command " + describe_wait_status(outcome.wait_status)});
  }
  // The first gives the job its code: a NaN explains a crash, and a crash explains a line cut short.
  std::ranges::stable_sort(problems, {}, &Problem::return_code);
  for (const Problem& problem : problems) job.problem(problem.return_code, problem.message);
}

void run(sdk::Job& job) {
  follow_visible_gpus(job);
  job.start_together();
  host::ProgramReport report;
  host::Program program(job.text("command"), job.seed(), [&](std::string_view line) { report.add_line(line); });
  try {
    follow(job, program, report);
  } catch (const sdk::Cancelled&) {
    // The supervisor's SIGTERM follows within moments, so the records go out before the program is waited for.
    program.read();
    publish(job, report, {.wall_time = program.age()});
    program.finish();
    throw;
  }
  publish(job, report, program.finish());
}

}  // namespace

sdk::Benchmark command() {
  return {
      .spec = {.name = "command",
               .summary = "Runs any program, and collects the figures that it writes as JSON lines to the descriptor "
                          "in DATA_FD",
               .parameters =
                   {{.name = "command",
                     .help =
                         R"(A line for /bin/sh, with the seed in GPUVET_SEED. It writes records such as {"metric": )"
                         R"("step_time", "value": 1.5, "unit": "ms", "better": "lower"}, where `unit` and `better` )"
                         "are optional, or milabench's records. The return code is 3 for a value that is NaN or "
                         "infinite, 32 if the command fails and 33 for a line that is no record; the valid records "
                         "are kept.",
                     .type = ParameterType::shell_line,
                     .required = true}},
               .metrics = {{"wall_time", "s", Better::lower,
                            "How long the command ran, unless it reports a metric of this name itself"},
                           {"<metric>", "", Better::neither,
                            "The mean of the records of that name, in their unit, for up to 1000 names other than "
                            "return_code. milabench's records give rate and loss"}}},
      .run = run,
  };
}

}  // namespace gpuvet::benchmarks
