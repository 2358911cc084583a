#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/recorder.hpp"
#include "monitor/monitor.hpp"
#include "monitor/totals.hpp"

namespace gpuvet::cli {

/// `superbench.monitor`: passes everything on to the recorder, and writes samples beside the running benchmark.
class SuiteMonitor final : public launch::Listener {
 public:
  /// `settings` is `options.monitor` of run.json.
  SuiteMonitor(const Console& console, Recorder& recorder, fs::path node_folder, const Json& settings);

  void on_event(const PlannedJob& job, const Event& event, std::string_view line) override;
  void on_output(const PlannedJob& job, std::string_view bytes) override { recorder_.on_output(job, bytes); }
  void on_tick() override;

  /// Writes a last sample, which has the counts of errors as the run left them.
  void finish() { write(monitor_.finish()); }

 private:
  void write(const std::vector<monitor::Sample>& samples);

  const Console& console_;
  Recorder& recorder_;
  fs::path node_folder_;
  monitor::Monitor monitor_;
  monitor::Totals totals_;
  /// Of the benchmark that `file_` belongs to.
  std::string key_;
  std::optional<results::AppendFile> file_;
};

}  // namespace gpuvet::cli
