#include "judge/rules/staleness.hpp"

#include <algorithm>

#include "results/fleet.hpp"

namespace gpuvet::rules {
namespace {

/// Twice the usual limit of 5%: a node could lose a seventh of its speed and pass.
constexpr double stale_margin = 0.10;

bool objects_to_any(const Criterion& criterion, std::initializer_list<double> ratios) {
  return std::ranges::any_of(ratios, [&](double ratio) {
    try {
      return criterion.holds(ratio);
    } catch (const NoAnswer&) {
      return false;
    }
  });
}

/// A rule such as `x < -0.05 or x > 0.5` guards the side on which it objects first.
int better_side(const Criterion& criterion) {
  const bool high_is_bad = objects_to_any(criterion, {stale_margin * 1.01});
  const bool low_is_bad = objects_to_any(criterion, {-stale_margin * 1.01});
  if (high_is_bad || low_is_bad) return static_cast<int>(low_is_bad) - static_cast<int>(high_is_bad);
  return static_cast<int>(objects_to_any(criterion, {-0.25, -0.5, -0.999})) -
         static_cast<int>(objects_to_any(criterion, {0.25, 0.5, 1, 1000}));
}

}  // namespace

StalenessWatch::StalenessWatch(const DiagnosisRule& rule) : rule_(rule), better_(better_side(*rule.criterion)) {}

void StalenessWatch::look_at(std::string_view metric, std::span<const double> values, double baseline) {
  const double scale = better_ / baseline;
  std::size_t present = 0;
  std::size_t beating = 0;
  for (const double value : values) {
    present += results::is_missing(value) ? 0U : 1U;
    beating += (value - baseline) * scale > stale_margin ? 1U : 0U;
  }
  if (2 * beating > present) stale_.add(metric);
}

void StalenessWatch::report(Warnings& warnings) const {
  if (!stale_) return;
  warnings.push_back(rule_.says(fmt::format(
      "would let slow nodes pass: most nodes beat the baseline by over {:g}% in {}, so it is stale or from another "
      "tool; make a new one with 'gpuvet result generate-baseline'",
      100 * stale_margin, stale_.text())));
}

}  // namespace gpuvet::rules
