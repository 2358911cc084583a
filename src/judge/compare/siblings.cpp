#include "judge/compare/siblings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace gpuvet::compare {
namespace {

/// With less, the noise is known so badly that not even a large change can be shown to be real.
constexpr double fewest_freedom = 3;
/// Fewer may be two or three readings under several names: a collective's time, algbw and busbw are one.
constexpr std::size_t fewest_siblings = 8;
constexpr std::size_t fewest_gains = 3;
/// Low, since a false finding leaves every sibling's noise to the gate.
constexpr double shared_loss_chance = 0.01;
/// In standard deviations from the median, so that one sibling's loss is not taken for that of all.
constexpr double widest_stray = 4;

using Family = std::vector<Measured*>;

double gain_of(const Measured& metric, const Shift& shift) {
  return gain_sign(metric.series->kind.better) * shift.size;
}

std::vector<double> gains_of(const Family& family) {
  std::vector<double> gains;
  gains.reserve(family.size());
  for (const Measured* metric : family) gains.push_back(gain_of(*metric, metric->all));
  return gains;
}

/// How differently the siblings changed. Noise gains as much as it loses, so it is no more than the gains alone show,
/// however many siblings have really lost.
std::optional<Noise> noise_on_one_part(const Family& family) {
  std::vector<double> gains = gains_of(family);
  const auto spread = robust_spread(gains);
  std::erase_if(gains, [](double gain) { return gain <= 0; });
  if (!spread || gains.size() < fewest_gains) return spread;
  for (double& gain : gains) gain *= gain;
  return Noise{.variance = std::min(spread->variance, mean(gains)), .freedom = spread->freedom};
}

/// How far the parts disagree on each sibling. What a metric does on all parts, or a part in all metrics, cancels.
std::optional<Noise> noise_between_parts(const Family& family) {
  std::map<Part, std::vector<double>> by_part;
  for (const Measured* metric : family) {
    for (const Shift& shift : metric->shifts) by_part[shift.part].push_back(gain_of(*metric, shift));
  }
  std::map<Part, double> usual;
  for (const auto& [part, gains] : by_part) usual[part] = median(gains);
  std::vector<double> gaps;
  for (const Measured* metric : family) {
    const auto rest = [&](const Shift& shift) { return gain_of(*metric, shift) - usual[shift.part]; };
    for (std::size_t index = 1; index < metric->shifts.size(); ++index)
      gaps.push_back((rest(metric->shifts[index]) - rest(metric->shifts[index - 1])) / std::numbers::sqrt2);
  }
  return robust_spread(std::move(gaps));
}

/// `noise` is that of one shift.
void mark_shared_loss(const Family& family, const Noise& noise) {
  const Measured& first = *family.front();
  const Noise between = between_runs(first.all, first.allowance);
  const double variance = noise.variance / static_cast<double>(first.shifts.size());
  std::vector<double> gains = gains_of(family);
  const bool have_all_lost = gains.size() >= fewest_siblings && std::ranges::max(gains) < 0;
  const double middle = median(gains);
  const double reach = widest_stray * std::sqrt(variance + between.variance);
  for (double& gain : gains) gain = std::clamp(gain, middle - reach, middle + reach);
  const double shared = mean(gains);
  const Noise of_mean{.variance = variance / static_cast<double>(gains.size()), .freedom = noise.freedom};
  if (!have_all_lost && (shared >= 0 || chance_of(shared, of_mean + between) > shared_loss_chance)) return;
  for (Measured* metric : family) metric->shares_loss = gain_of(*metric, metric->all) < 0;
}

void consult(const Family& family) {
  if (family.size() < fewest_siblings) return;
  const auto noise = family.front()->shifts.size() == 1 ? noise_on_one_part(family) : noise_between_parts(family);
  if (!noise) return;
  std::map<std::string_view, Family> by_key;
  for (Measured* metric : family) {
    metric->siblings = {.variance = noise->variance, .freedom = std::min(noise->freedom, lone_reading_freedom)};
    by_key[metric->series->kind.key].push_back(metric);
  }
  if (by_key.size() > 1) by_key[{}] = family;
  for (const auto& [key, own] : by_key) mark_shared_loss(own, *noise);
}

}  // namespace

bool is_telling(const Measured& metric) {
  return metric.all.noise && (*metric.all.noise + between_runs(metric.all, metric.allowance)).freedom >= fewest_freedom;
}

void consult_siblings(std::span<Measured> metrics) {
  for (const bool has_one_part : {false, true}) {
    std::map<std::string_view, Family> by_key;
    for (Measured& metric : metrics) {
      if (metric.series->kind.role != judge::MetricRole::speed || (metric.shifts.size() == 1) != has_one_part) continue;
      if (are_lone(metric.shifts) || !is_telling(metric)) by_key[metric.series->kind.key].push_back(&metric);
    }
    Family rest;
    for (const auto& [key, family] : by_key) {
      consult(family);
      if (family.size() < fewest_siblings) rest.insert(rest.end(), family.begin(), family.end());
    }
    consult(rest);
  }
}

}  // namespace gpuvet::compare
