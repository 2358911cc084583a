#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "base/units.hpp"
#include "cli/console.hpp"
#include "cli/recorder.hpp"
#include "cli/rounds.hpp"
#include "judge/drill.hpp"
#include "judge/verdict.hpp"
#include "launch/interrupts.hpp"
#include "launch/workers.hpp"
#include "results/load.hpp"
#include "results/run_folder.hpp"

namespace gpuvet::page {
struct Judgement;
}

namespace gpuvet::cli {

/// A signal came before there was anything to keep.
class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int signal) : std::runtime_error("stopped by a signal before any work"), signal_(signal) {}
  int signal() const { return signal_; }

 private:
  int signal_;
};

constexpr int signal_exit_code(int signal) { return 128 + signal; }

using Judge = std::function<judge::Verdict(const results::ComparedResults&)>;

/// Hears a job's event before it is recorded, and may hold a problem against the job.
using Witness = std::function<std::optional<Problem>(const PlannedJob&, const Event&)>;

struct RunSetup {
  std::string command;
  Json options = Json::object();
  std::optional<std::string> output_dir = {};
  /// For sb.config.yaml; empty if there is no config.
  std::string config = {};
};

/// The workers, with a warning for each catalogue that could not be read.
launch::Workers find_workers(const Console& console);

/// Throws InputError if the run in `root` is a check.
void refuse_to_resume_check(const results::RunRecord& record, const fs::path& root);

/// One run on this machine. In order: survey(); begin() and run(), or resume(); finish(). Until begin(), nothing is
/// written, so bad input that only the inventory reveals leaves no folder behind.
class Session {
 public:
  explicit Session(const Console& console);

  const launch::Workers& workers() const { return workers_; }

  /// Under scripts/run, has the workers of these benchmarks built if they are made on demand. Call before survey().
  void build_workers(const std::set<std::string>& benchmarks);
  void build_workers_to_resume(const fs::path& root);

  /// From here on SIGINT, SIGTERM and SIGHUP end the run in good order. Throws Interrupted.
  const machine::Inventory& survey(Seconds limit);

  /// Throws InputError if the folder is in use or cannot be written.
  void begin(const RunSetup& setup);
  /// Takes a passive reading of the machine's health within `limit`, and adds it to the results and the run folder.
  void read_health(Seconds limit);
  /// Writes sys_info.json.
  void gather_info();
  /// Records and runs the planner's rounds until one is empty, the deadline has passed or a signal has come.
  void run(const Planner& planner, std::optional<Clock::time_point> deadline = {});

  // For a command that changes the machine between its rounds.
  /// Records and runs a round of one stage.
  void run_stage(const Stage& stage, const Witness& witness);
  /// Replaces the options of run.json.
  void set_options(Json options);
  /// Lets jobs be given a device that has come to be since the survey.
  void admit(const machine::Gpu& gpu);
  /// To the terminal and sb-run.log.
  void say(const std::string& message);
  /// From survey() until finish().
  launch::Interrupts& interrupts() { return *interrupts_; }

  /// Runs the recorded jobs that did not finish. Throws InputError if the folder is not one that can be resumed here.
  void resume(const fs::path& root);

  /// Writes the derived files, verdict.json, the run's last state and report.html.
  judge::Verdict finish(const Judge& judge);
  /// The same with a judge that has more to give the page than a verdict.
  page::Judgement finish_with(const std::function<void(page::Judgement&)>& judge);
  /// The same for a drill, which has drill.json in place of a verdict.
  judge::Drill finish_drill(const judge::CheckSetup& setup);

  const results::NodeResults& results() const { return run_.node; }
  const results::RunRecord& record() const { return run_.record; }
  const fs::path& folder() const { return folder_->root(); }
  /// After finish(): the signal that ended the run.
  std::optional<int> stopped_by() const { return stopped_by_; }
  /// After finish(): the verdict's, or 128 + n after signal n.
  int exit_code(const judge::Verdict& verdict, bool strict) const;

 private:
  fs::path node_folder() const { return run_.record.node_folder(folder()); }
  void write_results(const results::ComparedResults& compared);
  /// It comes after the verdict is on disk, and only warns if it fails.
  void write_page(const page::Judgement& judged) const;
  void close(const std::string& file_name, const Json& conclusion, const std::string& last_message);
  void open_log(const std::string& first_message);
  void launch(const Round& round, std::optional<Clock::time_point> deadline, const Witness& witness = {});

  const Console& console_;
  Clock::time_point start_ = Clock::now();
  launch::Workers workers_;
  std::unique_ptr<launch::Interrupts> interrupts_;
  /// The machine as it is now. A resumed run is judged with the inventory that it was planned from.
  machine::Inventory inventory_;
  std::unique_ptr<results::RunFolder> folder_;
  results::Run run_;
  std::unique_ptr<Recorder> recorder_;
  std::optional<int> stopped_by_;
};

}  // namespace gpuvet::cli
