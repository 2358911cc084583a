#include "judge/compare/changes.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvet::compare {
namespace {

using judge::Domain;
using judge::MetricRole;

/// With less, the noise is known so badly that not even a large change can be shown to be real.
constexpr double fewest_freedom = 3;
/// A lone reading with no samples behind it strays further than a normal distribution would have it.
constexpr double lone_reading_freedom = 5;
constexpr double steady_freedom = 30;
/// For their median to be safe from one stray reading.
constexpr std::size_t fewest_metrics = 5;

/// A GPU repeats its figures to a few tenths of a percent. What runs on the host shares it with everything else: five
/// checks of one cloud machine differed by 6 to 20%, which only other runs or other nodes can show.
double usual_allowance(Domain domain, const Shift& all, const std::vector<Shift>& shifts) {
  if (domain != Domain::host && domain != Domain::launch && domain != Domain::disk) return 0.005;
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

/// Parts are tested against the whole only if that has moved: half of them changing must not hide in the middle.
double centre_of(const Shift& all, double allowance) {
  const bool has_moved = all.noise && chance_of(all.size, *all.noise + between_runs(all, allowance)) < 1e-3;
  return has_moved ? all.size : 0;
}

}  // namespace

void Changes::add(const Series& series, const std::vector<Shift>& shifts) {
  if (series.kind.key != key_) close_key();
  const Shift all = pooled(shifts);
  const double allowance = allowance_.value_or(usual_allowance(series.kind.domain, all, shifts));
  key_ = series.kind.key;
  key_allowance_ = std::max(key_allowance_, allowance);

  Test test{.change = {.metric = series.name,
                       .unit = series.kind.unit,
                       .better = series.kind.better,
                       .bearing = bearing_of(series.kind.role),
                       .old_value = all.values.before,
                       .new_value = all.values.after,
                       .change = std::expm1(all.size),
                       .basis = std::string(all.basis),
                       .pairs = static_cast<int>(shifts.size()),
                       .allowance = allowance}};
  bool is_telling = all.size == 0;
  if (all.noise) {
    const Noise noise = *all.noise + between_runs(all, allowance);
    test.change.interval = interval_of(all.size, noise);
    test.chance = chance_of(all.size, noise);
    is_telling = is_telling || noise.freedom >= fewest_freedom;
  }
  if (!is_telling) test.change.status = Status::unclear;
  metrics_.push_back(test);

  if (series.kind.role == MetricRole::note || shifts.size() == 1) return;
  test_parts(test.change, shifts, centre_of(all, allowance), allowance, true);
  if (series.kind.role != MetricRole::speed) return;
  const double sign = series.kind.better == Better::higher ? 1 : -1;
  for (const Shift& shift : shifts) gains_[shift.part].push_back(sign * shift.size);
}

void Changes::test_parts(const Change& whole, const std::vector<Shift>& shifts, double centre, double allowance,
                         bool has_heavy_tails) {
  std::vector<double> sizes;
  sizes.reserve(shifts.size());
  for (const Shift& shift : shifts) sizes.push_back(shift.size);
  const auto spread = robust_spread(std::move(sizes));
  for (const Shift& shift : shifts) {
    const auto shown = larger(shift.noise, spread);
    // With two parts and no samples nothing shows the noise, and one may be all that moved the whole.
    if (!shown) continue;
    Noise noise = *shown + between_runs(shift, allowance);
    noise.freedom = std::min(noise.freedom, has_heavy_tails && !shift.noise ? lone_reading_freedom : steady_freedom);
    ++part_tests_;
    const double beyond = shift.size - centre;
    // No distribution gives a small chance within two standard errors, and most parts of a fleet end here.
    if (beyond * beyond < 4 * noise.variance || beyond * shift.size <= 0) continue;
    const double chance = chance_of(beyond, noise);
    if (chance > false_share) continue;
    Test test{.change = whole, .chance = chance, .noise = noise};
    test.change.part = label_of(shift.part, *matching_);
    test.change.pairs = 1;
    test.change.status = Status::noise;
    test.change.change = std::expm1(shift.size);
    test.change.basis = shift.noise && shown->variance == shift.noise->variance ? shift.basis : "parts";
    if (whole.old_value) {
      test.change.old_value = shift.values.before;
      test.change.new_value = shift.values.after;
    }
    parts_.push_back(std::move(test));
  }
}

/// A part that is a little slower in all of a benchmark's metrics may stand out in none of them.
void Changes::close_key() {
  std::vector<Shift> medians;
  for (const auto& [part, gains] : gains_) {
    if (gains.size() < fewest_metrics) continue;
    medians.push_back({.part = part, .node = matching_->owners[part.owner].node, .size = median(gains)});
  }
  if (!medians.empty()) {
    const Change whole{.metric = key_ + "/*", .better = Better::higher};
    test_parts(whole, medians, centre_of(pooled(medians), key_allowance_), key_allowance_, false);
  }
  gains_.clear();
  key_allowance_ = 0;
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
  close_key();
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
