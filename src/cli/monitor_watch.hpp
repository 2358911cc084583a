#pragma once

#include <optional>
#include <vector>

#include "cli/console.hpp"
#include "monitor/exporter.hpp"
#include "monitor/monitor.hpp"
#include "monitor/sample_file.hpp"
#include "monitor/totals.hpp"

namespace gpuvet::cli {

struct WatchPlan {
  monitor::Settings settings = {};
  std::optional<monitor::Address> listen = {};
  bool writes_rows = true;
  /// None for standard output.
  std::optional<fs::path> file = {};
  monitor::RowFormat format = monitor::RowFormat::jsonl;
};

/// What `node monitor` does with its samples. Once it has begun, a failure is a warning and costs only its own part.
class Watch {
 public:
  /// Throws InputError if the address or the file cannot be had.
  Watch(const Console& console, const WatchPlan& plan);
  /// Says where it serves. Scripts take that to mean that signals are handled too.
  void announce() const;

  /// update() is due when one of these is ready, and at next_update().
  std::vector<pollfd> watched() const;
  Clock::time_point next_update() const { return monitor_->next_update(); }
  void update();
  /// Whether the server has ended, or the rows were all there was to do and cannot be written.
  bool is_pointless() const { return serves_ ? !exporter_ : lost_file_; }

  /// Takes the last sample, and ends the sampler and the server.
  void finish();
  /// What to wait for while rows are still to be written; none if there are none.
  std::optional<pollfd> unwritten() const;
  void flush();
  /// After the last flush(), if rows are left.
  void abandon_rows();

  const monitor::Totals& totals() const { return totals_; }

 private:
  void take(const std::vector<monitor::Sample>& samples);
  void with_file(const std::function<void(monitor::SampleFile&)>& action);
  void report(const std::string& problem);

  const Console& console_;
  bool serves_;
  std::optional<monitor::Exporter> exporter_;
  std::optional<monitor::SampleFile> file_;
  bool lost_file_ = false;
  std::optional<monitor::Monitor> monitor_;
  monitor::Totals totals_;
};

}  // namespace gpuvet::cli
