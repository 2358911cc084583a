#include "cli/monitor_watch.hpp"

#include <fmt/format.h>

#include <system_error>

#include "cli/verdict_output.hpp"

namespace gpuvet::cli {

Watch::Watch(const Console& console, const WatchPlan& plan) : console_(console), serves_(plan.listen.has_value()) {
  // The address comes first, so that refusing it leaves no file behind.
  if (plan.listen) exporter_.emplace(*plan.listen);
  if (plan.writes_rows) file_.emplace(plan.file, plan.format);
  monitor_.emplace(plan.settings);
}

void Watch::announce() const {
  if (exporter_) console_.say(fmt::format("Serving http://{}/metrics", exporter_->address().text()));
}

std::vector<pollfd> Watch::watched() const {
  std::vector<pollfd> watched = monitor_->watched();
  if (exporter_) watched.push_back(exporter_->watched());
  if (const auto room = unwritten()) watched.push_back(*room);
  return watched;
}

void Watch::update() {
  take(monitor_->update());
  flush();
  if (!exporter_) return;
  exporter_->update([&](monitor::Spelling spelling) {
    return monitor::exposition(monitor_->fresh(), spelling) + last_verdict_metrics();
  });
  if (const auto ending = exporter_->ending()) {
    report("nothing is served any more: " + *ending);
    exporter_.reset();
  }
}

void Watch::finish() {
  exporter_.reset();
  take(monitor_->finish());
  monitor_.reset();
  with_file([](monitor::SampleFile& file) { file.release(); });
}

std::optional<pollfd> Watch::unwritten() const {
  return file_ && file_->watched().fd >= 0 ? std::optional(file_->watched()) : std::nullopt;
}

void Watch::flush() {
  with_file([](monitor::SampleFile& file) { file.flush(); });
}

void Watch::abandon_rows() { report("the last rows were not written, since nothing read them"); }

void Watch::take(const std::vector<monitor::Sample>& samples) {
  for (const monitor::Sample& sample : samples) {
    for (const std::string& problem : totals_.add(sample)) console_.warn(problem);
    with_file([&](monitor::SampleFile& file) { file.add(sample); });
  }
}

void Watch::with_file(const std::function<void(monitor::SampleFile&)>& action) {
  if (!file_) return;
  try {
    action(*file_);
  } catch (const std::system_error& error) {
    // A reader that has seen enough, such as `head`, is no fault.
    if (error.code() != std::errc::broken_pipe) report(error.what());
    file_.reset();
    lost_file_ = true;
  }
}

void Watch::report(const std::string& problem) {
  if (totals_.add_problem(problem)) console_.warn(problem);
}

}  // namespace gpuvet::cli
