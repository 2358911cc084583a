#include "cli/suite_monitor.hpp"

#include <algorithm>

#include "monitor/rows.hpp"
#include "results/monitor_summary.hpp"

namespace gpuvet::cli {
namespace {

monitor::Settings settings_from(const Json& settings) {
  const auto seconds = [&](const char* key) {
    constexpr Seconds longest = std::chrono::hours(24 * 365);
    const Json value = settings.value(key, Json());
    return std::clamp(Seconds(value.is_number() ? value.get<double>() : 1), monitor::least_interval, longest);
  };
  return {.interval = seconds("sample_interval"), .window = seconds("sample_duration")};
}

}  // namespace

SuiteMonitor::SuiteMonitor(const Console& console, Recorder& recorder, fs::path node_folder, const Json& settings)
    : console_(console), recorder_(recorder), node_folder_(std::move(node_folder)), monitor_(settings_from(settings)) {}

void SuiteMonitor::on_event(const PlannedJob& job, const Event& event, std::string_view line) {
  recorder_.on_event(job, event, line);
  // The first job of a launch has the samples of all its ranks. That is rank 0, unless a resumed run had finished it.
  if (!std::holds_alternative<Launched>(event) || (job.rank != 0 && job.key == key_)) return;
  if (file_) {
    write(monitor_.update());
    monitor_.sample_now();
  }
  key_ = job.key;
  file_.emplace(node_folder_ / job.folder / results::monitor_file_name);
}

void SuiteMonitor::on_tick() {
  recorder_.on_tick();
  write(monitor_.update());
}

void SuiteMonitor::write(const std::vector<monitor::Sample>& samples) {
  for (const monitor::Sample& sample : samples) {
    for (const std::string& problem : totals_.add(sample)) {
      recorder_.log("monitor: " + problem);
      recorder_.clear_display();
      console_.warn("monitor: " + problem);
    }
    if (file_) file_->append(monitor::jsonl_row(sample));
  }
}

}  // namespace gpuvet::cli
