#include "cli/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shell_words.hpp"
#include "cli/partition_command.hpp"
#include "cli/suite_monitor.hpp"
#include "info/collect.hpp"
#include "launch/survey.hpp"
#include "report/page/run_page.hpp"
#include "results/monitor_summary.hpp"
#include "results/rerun.hpp"
#include "results/sweep_record.hpp"

namespace gpuvet::cli {
namespace {

bool is_check(const results::RunRecord& record) { return record.command.starts_with("check"); }

/// Run again without the others, it would give the figures of one rank alone under the names of joined ones.
bool is_one_of_joined_execs(const results::RunRecord& record) {
  const auto is_joined = [](const Stage& stage) {
    return std::ranges::any_of(stage.jobs, [](const PlannedJob& job) { return job.world_rank.has_value(); });
  };
  return record.is_flat() && !record.rounds.empty() && std::ranges::any_of(record.rounds.front(), is_joined);
}

bool can_be_resumed(const results::RunRecord& record) {
  return !is_check(record) && !is_one_of_joined_execs(record) && record.command != results::sweep_command;
}

std::string advice_to_resume(const fs::path& root) {
  return "finish it with: gpuvet run --resume " + shell_quote(root.string());
}

/// Runs `work`, and says how to go on if that finds the disk full.
template <class Work>
auto while_there_is_room(const Console& console, Recorder& recorder, const Session& session, const Work& work) {
  try {
    return work();
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    if ((code == ENOSPC || code == EDQUOT) && can_be_resumed(session.record())) {
      recorder.clear_display();
      console.warn("the run stopped for lack of room; make some, and " + advice_to_resume(session.folder()));
    }
    throw;
  }
}

void require_resumable(const results::RunRecord& record, const fs::path& root) {
  if (is_one_of_joined_execs(record)) {
    throw InputError(root.string() +
                     " is from one rank of gpuvet exec under torchrun, mpirun or srun, and cannot be resumed alone; "
                     "start all the ranks again");
  }
  refuse_to_resume_check(record, root);
  if (record.command == results::sweep_command) {
    throw InputError(
        root.string() +
        " is from a sweep, whose partitions are gone, and cannot be resumed; run gpuvet partition sweep again");
  }
  if (record.node != host_name()) {
    throw InputError(
        fmt::format("{} was measured on {}, and this is {}; resume it there", root.string(), record.node, host_name()));
  }
  if (record.rounds.empty()) throw InputError(root.string() + " was stopped before its plan was made; run it again");
}

std::set<std::string> unfinished_folders(const results::Run& run) {
  std::set<std::string> folders;
  for (const results::JobResult& result : run.node.jobs) {
    if (!result.finished()) folders.insert(result.job.folder);
  }
  return results::folders_to_rerun(run.record.rounds,
                                   [&](const PlannedJob& job) { return folders.contains(job.folder); });
}

class Witnessed final : public launch::Listener {
 public:
  Witnessed(launch::Listener& listener, const Witness& witness) : listener_(listener), witness_(witness) {}

  void on_event(const PlannedJob& job, const Event& event, std::string_view line) override {
    if (const auto problem = witness_ ? witness_(job, event) : std::nullopt) {
      listener_.on_event(job, *problem, to_line(*problem));
    }
    listener_.on_event(job, event, line);
  }
  void on_output(const PlannedJob& job, std::string_view bytes) override { listener_.on_output(job, bytes); }
  void on_tick() override { listener_.on_tick(); }

 private:
  launch::Listener& listener_;
  const Witness& witness_;
};

}  // namespace

void refuse_to_resume_check(const results::RunRecord& record, const fs::path& root) {
  if (!is_check(record)) return;
  throw InputError(root.string() +
                   " is from gpuvet check, which judges one moment and cannot be resumed; run gpuvet check again");
}

launch::Workers find_workers(const Console& console) {
  launch::Workers workers = launch::discover_workers();
  for (const std::string& warning : workers.warnings) console.warn(warning);
  return workers;
}

Session::Session(const Console& console) : console_(console), workers_(find_workers(console)) {}

void Session::build_workers(const std::set<std::string>& benchmarks) {
  if (!launch::build_on_demand(workers_, benchmarks)) return;
  workers_ = launch::discover_workers();
  start_ = Clock::now();
}

void Session::build_workers_to_resume(const fs::path& root) {
  require_resumable(results::read_record(root), root);
  std::set<std::string> benchmarks;
  for (const results::JobResult& result : results::load_run(root).node.jobs) {
    if (!result.finished()) benchmarks.insert(result.job.benchmark);
  }
  build_workers(benchmarks);
}

const machine::Inventory& Session::survey(Seconds limit) {
  interrupts_ = std::make_unique<launch::Interrupts>();
  inventory_ = launch::survey(limit, *interrupts_);
  if (const auto signal = interrupts_->signal()) throw Interrupted(*signal);
  if (!inventory_.unfinished.empty())
    console_.warn("the survey of this machine stopped while " + inventory_.unfinished);
  warn_of_leftovers(console_, inventory_);
  return inventory_;
}

void Session::begin(const RunSetup& setup) {
  if (setup.output_dir && setup.output_dir->empty()) throw InputError("--output-dir is empty");
  inventory_.libraries.merge(launch::library_versions(workers_));
  run_ = {.record = {.version = std::string(version()),
                     .command = setup.command,
                     .options = setup.options,
                     .node = host_name(),
                     .seed = results::fresh_seed(),
                     .start_time = unix_time() - since(start_).count()},
          .node = {.inventory = inventory_}};
  folder_ = std::make_unique<results::RunFolder>(results::RunFolder::create(setup.output_dir, run_.record));
  if (const auto& previous = folder_->previous()) console_.say("The earlier run is now in " + previous->string());

  write_by_rename(node_folder() / "inventory.json", dump_json(to_json(inventory_), 2) + '\n');
  if (!run_.record.is_flat()) {
    write_by_rename(folder() / "hostfile", run_.record.node + '\n');
    if (!setup.config.empty()) write_by_rename(folder() / "sb.config.yaml", setup.config);
  }
  open_log(fmt::format("gpuvet {} {}, seed {}", version(), setup.command, run_.record.seed));
}

void Session::open_log(const std::string& first_message) {
  recorder_ = std::make_unique<Recorder>(console_, folder() / "sb-run.log", node_folder(), run_.node, start_);
  recorder_->log(first_message);
}

void Session::run(const Planner& planner, std::optional<Clock::time_point> deadline) {
  run_rounds(planner, run_.node, deadline, *interrupts_, [&](const Round& round) {
    run_.record.rounds.push_back(round);
    results::write_record(folder(), run_.record);
    launch(round, deadline);
  });
}

void Session::run_stage(const Stage& stage, const Witness& witness) {
  for (const PlannedJob& job : stage.jobs) run_.node.jobs.push_back({.job = job});
  run_.record.rounds.push_back({stage});
  results::write_record(folder(), run_.record);
  launch({stage}, std::nullopt, witness);
}

void Session::set_options(Json options) {
  run_.record.options = std::move(options);
  results::write_record(folder(), run_.record);
}

void Session::admit(const machine::Gpu& gpu) {
  if (inventory_.find_gpu(gpu.uuid) == nullptr) inventory_.gpus.push_back(gpu);
}

void Session::say(const std::string& message) {
  recorder_->log(message);
  recorder_->clear_display();
  if (!console_.verbose) console_.say(message);
}

void Session::read_health(Seconds limit) {
  if (!add_health_reading(run_.node, run_.record.options, limit, *interrupts_)) return;
  write_by_rename(node_folder() / "health.json", dump_json(machine::to_json(run_.node.health)) + '\n');
}

void Session::gather_info() {
  const info::Collected collected = info::collect(info::usual_limit, *interrupts_);
  write_by_rename(node_folder() / "sys_info.json", dump_json(collected.document, 2) + '\n');
  for (const std::string& mishap : collected.mishaps) console_.warn(mishap);
}

void Session::resume(const fs::path& root) {
  require_resumable(results::read_record(root), root);
  folder_ = std::make_unique<results::RunFolder>(results::RunFolder::open(root));
  run_ = results::load_run(root);

  const std::set<std::string> unfinished = unfinished_folders(run_);
  for (results::JobResult& result : run_.node.jobs) {
    if (!unfinished.contains(result.job.folder)) continue;
    results::set_attempt_aside(node_folder(), result.job);
    result = results::load_job(node_folder(), result.job);
  }
  for (const results::JobResult& result : run_.node.jobs) {
    if (result.finished()) results::write_job_files(node_folder(), result.job, run_.node.jobs);
  }
  // The page of the first try would be taken for this one's, if this one wrote none.
  std::error_code ignored;
  fs::remove(root / results::page_file_name, ignored);
  run_.record.state = results::RunState::running;
  results::write_record(root, run_.record);
  const std::string message = fmt::format("Resuming {} of {} jobs", unfinished.size(), run_.node.jobs.size());
  console_.say(message);
  open_log(message);

  for (Round round : run_.record.rounds) {
    for (Stage& stage : round) {
      std::erase_if(stage.jobs, [&](const PlannedJob& job) { return !unfinished.contains(job.folder); });
    }
    launch(round, std::nullopt);
  }
}

void Session::launch(const Round& round, std::optional<Clock::time_point> deadline, const Witness& witness) {
  const launch::NodeContext node{
      .workers = workers_, .inventory = inventory_, .seed = run_.record.seed, .workspace = fs::absolute(folder())};
  const auto append = [&](const std::string& job_folder, const std::string& row) {
    results::AppendFile(node_folder() / job_folder / results::monitor_file_name).append(row);
  };
  const auto warn = [&](const std::string& message) {
    recorder_->log(message);
    recorder_->clear_display();
    console_.warn(message);
  };
  Witnessed listener(*recorder_, witness);
  while_there_is_room(console_, *recorder_, *this, [&] {
    supervise_monitored(round, node, deadline, *interrupts_, listener, run_.record.options.value("monitor", Json()),
                        {append, warn});
  });
}

judge::Verdict Session::finish(const Judge& judge) {
  return finish_with([&](page::Judgement& judged) { judged.verdict = judge(judged.node); }).verdict;
}

page::Judgement Session::finish_with(const std::function<void(page::Judgement&)>& judge) {
  page::Judgement judged{results::with_disagreements(run_.node)};
  while_there_is_room(console_, *recorder_, *this, [&] {
    write_results(judged.node);
    judge(judged);
    close("verdict.json", to_json(judged.verdict), fmt::format("verdict: {}", to_string(judged.verdict.outcome())));
  });
  write_page(judged);
  return judged;
}

judge::Drill Session::finish_drill(const judge::CheckSetup& setup) {
  write_results(results::with_disagreements(run_.node));
  judge::Drill drill = judge::judge_drill(setup, run_.node);
  close("drill.json", to_json(drill), fmt::format("drill: {}", to_string(drill.state())));
  return drill;
}

void Session::write_results(const results::ComparedResults& compared) {
  recorder_->clear_display();
  stopped_by_ = interrupts_->signal();
  for (const results::JobResult& result : run_.node.jobs) {
    // The recorder wrote the files of each job that it saw end.
    if (!fs::exists(results::results_folder(node_folder(), result.job) / "results.json")) {
      results::write_job_files(node_folder(), result.job, run_.node.jobs);
    }
  }
  results::write_summaries(folder(), run_.record, compared);
}

void Session::close(const std::string& file_name, const Json& conclusion, const std::string& last_message) {
  write_by_rename(folder() / file_name, dump_json(conclusion, 2) + '\n');
  run_.record.state = stopped_by_ ? results::RunState::interrupted : results::RunState::complete;
  results::write_record(folder(), run_.record);
  recorder_->log(last_message);
  if (stopped_by_ && can_be_resumed(run_.record)) {
    console_.warn("the run was interrupted; " + advice_to_resume(folder()));
  }
  interrupts_.reset();  // All is on disk, and printing can block.
}

int Session::exit_code(const judge::Verdict& verdict, bool strict) const {
  return stopped_by_ ? signal_exit_code(*stopped_by_) : static_cast<int>(verdict.exit_code(strict));
}

}  // namespace gpuvet::cli
