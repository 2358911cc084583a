#include "judge/compare/changes.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvet::compare {
namespace {

using judge::Domain;
using judge::MetricRole;

/// A GPU repeats its figures to a few tenths of a percent. What runs on the host shares it with everything else: five
/// checks of one cloud machine differed by 6 to 20%, which only other runs or other nodes can show. TCP is the
/// host's work too.
double usual_allowance(const judge::MetricKind& kind, const Shift& all, const std::vector<Shift>& shifts) {
  const bool is_on_host = kind.domain == Domain::host || kind.domain == Domain::launch || kind.domain == Domain::disk ||
                          kind.benchmark.starts_with("tcp-");
  if (!is_on_host) return 0.005;
  const bool is_one_run = all.basis != "nodes" && std::ranges::all_of(shifts, [](const Shift& shift) {
                            return shift.basis == "samples" && shift.runs.before == 1 && shift.runs.after == 1;
                          });
  return is_one_run ? 0.1 : 0.01;
}

Bearing bearing_of(MetricRole role) {
  if (role == MetricRole::speed) return Bearing::judged;
  return role == MetricRole::unknown ? Bearing::unknown : Bearing::described;
}

Interval interval_of(double size, const Noise& noise) {
  const double margin = margin_of(noise);
  return {.low = std::expm1(size - margin), .high = std::expm1(size + margin)};
}

Status real_status(const Change& change) {
  if (change.better == Better::neither) return Status::changed;
  return change.loss() > 0 ? Status::worse : Status::better;
}

}  // namespace

void Changes::add(const Series& series, std::vector<Shift> shifts) {
  if (const std::string benchmark = series.kind.key.substr(0, series.kind.key.find(':')); benchmark != benchmark_) {
    close_benchmark();
    benchmark_ = benchmark;
  }
  const Shift all = pooled(shifts);
  const double allowance = allowance_.value_or(usual_allowance(series.kind, all, shifts));
  Measured metric{.series = &series, .shifts = std::move(shifts), .all = all, .allowance = allowance};
  const std::size_t row = metrics_.size();
  metrics_.emplace_back();
  if (metric.shifts.size() >= enough_parts) {
    test_metric(metric, row);
  } else {
    waiting_.push_back(std::move(metric));
    waiting_rows_.push_back(row);
  }
}

void Changes::test_metric(const Measured& metric, std::size_t row) {
  const Series& series = *metric.series;
  Shift all = metric.all;
  // In a loss that they all share, the siblings must not blunt a test that stands without them.
  if (metric.siblings && !(metric.shares_loss && is_telling(metric))) {
    const Noise of_mean{.variance = metric.siblings->variance / static_cast<double>(metric.shifts.size()),
                        .freedom = metric.siblings->freedom};
    if (!all.noise || all.noise->variance <= of_mean.variance) all.basis = "siblings";
    all.noise = at_least(of_mean, all.noise);
  }
  Test test{.change = {.metric = series.name,
                       .unit = series.kind.unit,
                       .better = series.kind.better,
                       .bearing = bearing_of(series.kind.role),
                       .old_value = all.values.before,
                       .new_value = all.values.after,
                       .change = std::expm1(all.size),
                       .basis = std::string(all.basis),
                       .pairs = static_cast<int>(metric.shifts.size()),
                       .allowance = metric.allowance}};
  if (all.noise) {
    const Noise noise = *all.noise + between_runs(all, metric.allowance);
    test.change.interval = interval_of(all.size, noise);
    test.chance = chance_of(all.size, noise);
  }
  const bool is_excused = metric.siblings && !metric.shares_loss;
  if (all.size != 0 && !is_excused && !is_telling(metric)) test.change.status = Status::unclear;
  PartTests& parts = keys_.try_emplace(series.kind.key, *matching_, series.kind.key).first->second;
  parts.add(test.change, all, metric.shifts, metric.siblings);
  metrics_[row] = std::move(test);
}

void Changes::close_benchmark() {
  consult_siblings(waiting_);
  for (std::size_t index = 0; index < waiting_.size(); ++index) test_metric(waiting_[index], waiting_rows_[index]);
  for (auto& [key, parts] : keys_) part_tests_ += parts.finish(parts_);
  waiting_.clear();
  waiting_rows_.clear();
  keys_.clear();
}

/// Losses are tested apart from gains, or a real gain in most metrics would lower the bar for a loss in the rest.
void Changes::mark_real(const std::vector<Test*>& tests, std::size_t count) {
  for (const bool is_loss : {false, true}) {
    std::vector<double> chances;
    for (const Test* test : tests) {
      if ((test->change.loss() > 0) == is_loss) chances.push_back(test->chance);
    }
    const double limit = discovery_limit(std::move(chances), count);
    for (Test* test : tests) {
      if ((test->change.loss() > 0) == is_loss && test->chance <= limit)
        test->change.status = real_status(test->change);
    }
  }
}

void Changes::finish(Comparison& comparison) {
  close_benchmark();
  // What only describes the run is tested apart, or its hundreds of figures would blunt the test of the rest.
  std::vector<Test*> described;
  std::vector<Test*> judged;
  for (Test& test : metrics_) (test.change.bearing == Bearing::described ? described : judged).push_back(&test);
  mark_real(described, described.size());
  mark_real(judged, judged.size());
  for (Test& test : metrics_) comparison.metrics.push_back(std::move(test.change));

  std::vector<Test*> parts;
  parts.reserve(parts_.size());
  for (Test& test : parts_) parts.push_back(&test);
  mark_real(parts, part_tests_);
  for (Test& test : parts_) {
    if (test.change.status == Status::noise) continue;
    test.change.interval = interval_of(std::log1p(test.change.change), test.noise);
    comparison.parts.push_back(std::move(test.change));
  }
  std::ranges::stable_sort(comparison.parts, std::greater{}, &Change::loss);
}

}  // namespace gpuvet::compare
