#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/console.hpp"
#include "launch/supervisor.hpp"
#include "report/progress.hpp"
#include "results/append_file.hpp"
#include "results/job_result.hpp"

namespace gpuvet::cli {

/// Takes what the supervisor hears to the run folder, the results in memory and the terminal.
class Recorder final : public launch::Listener {
 public:
  /// `node` must list a job before it is launched. Elapsed time is counted from `start`.
  Recorder(const Console& console, const fs::path& log, fs::path node_folder, results::NodeResults& node,
           Clock::time_point start);

  void on_event(const PlannedJob& job, const Event& event, std::string_view line) override;
  void on_output(const PlannedJob& job, std::string_view bytes) override;
  void on_tick() override;

  /// To sb-run.log, and with --verbose to the terminal.
  void log(const std::string& message);
  void clear_display() { display_.clear(); }

 private:
  struct OpenJob {
    results::AppendFile events_file;
    results::AppendFile output_file;
    report::Activity activity;
    std::vector<Event> events = {};
    std::size_t output_bytes = 0;
  };

  void open(const PlannedJob& job);
  void close(const PlannedJob& job);
  std::size_t jobs_done() const;

  const Console& console_;
  results::AppendFile log_;
  fs::path node_folder_;
  results::NodeResults& node_;
  Clock::time_point start_;
  Clock::time_point next_draw_;
  report::LiveDisplay display_;
  /// By the job's folder.
  std::map<std::string, OpenJob> open_;
};

}  // namespace gpuvet::cli
