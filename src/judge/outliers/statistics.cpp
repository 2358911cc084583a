#include "judge/outliers/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/stats.hpp"

namespace gpuvet::judge::robust {
namespace {

/// The upper quartile of the normal distribution.
constexpr double normal_quartile = 0.6745;
/// Below this Student's t has no variance.
constexpr double least_freedom = 2;
/// A slow quarter of fewer would be a handful of readings.
constexpr std::size_t min_samples = 20;

/// One or two bad nodes must not set the standard of a small fleet.
constexpr std::size_t least_place = 3;

std::size_t place_of(double share, std::size_t nodes) {
  return std::max(least_place, static_cast<std::size_t>(share * static_cast<double>(nodes)));
}

/// Wallace's (1959) normal deviate for Student's t is this times sqrt(f ln(1 + t^2 / f)). Far out, it errs on the heavy
/// side.
double wallace_factor(double freedom) { return (8 * freedom + 1) / (8 * freedom + 3); }

/// For a distance or a parameter at which `is_past` turns true, by halving the ratio of the ends.
template <class Predicate>
double turning_point(double low, double high, const Predicate& is_past) {
  for (int step = 0; step < 30; ++step) {
    const double between = std::sqrt(low * high);
    (is_past(between) ? high : low) = between;
  }
  return low;
}

/// The smaller of the union bound and Chernoff's, on `count` or more successes.
double log_binomial_tail(double trials, double count, double chance, double log_choices) {
  const double share = count / trials;
  if (share <= chance) return 0;
  const double rest = share < 1 ? (1 - share) * std::log((1 - share) / (1 - chance)) : 0;
  return std::min(log_choices + count * std::log(chance), -trials * (share * std::log(share / chance) + rest));
}

/// As std::nth_element, which on noise loses most of its time to mispredicted branches. So the range is first narrowed
/// without any. That makes no headway among equal values, and then the rest is left to the library.
void put_in_place(std::span<float> values, std::span<float>::iterator wanted) {
  constexpr std::ptrdiff_t few = 8;
  auto first = values.begin();
  auto last = values.end();
  for (auto rounds = 2 * std::bit_width(values.size()); rounds > 0 && last - first > few; --rounds) {
    const auto [low, high] = std::minmax(*first, *(last - 1));
    const float pivot = std::clamp(first[(last - first) / 2], low, high);
    auto split = first;
    for (auto at = first; at != last; ++at) {
      const float value = std::exchange(*at, *split);
      *split = value;
      split += static_cast<std::ptrdiff_t>(value < pivot);
    }
    if (split == first) break;
    (wanted < split ? last : first) = split;
  }
  std::nth_element(first, wanted, last);
}

}  // namespace

Middle middle(std::span<float> values) {
  const auto high = values.begin() + std::ssize(values) / 2;
  put_in_place(values, high);
  return {values.size() % 2 == 0 ? *std::max_element(values.begin(), high) : *high, *high};
}

double order_statistic(std::span<float> values, double share) {
  const auto wanted = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  put_in_place(values, wanted);
  return *wanted;
}

double spread(std::span<float> deviations) {
  for (float& deviation : deviations) deviation = std::abs(deviation);
  return median(deviations) / normal_quartile;
}

Tail Tail::through(double distance, double chance) {
  if (Tail().chance_beyond(distance) >= chance) return {};
  if (Tail(least_freedom, 1).chance_beyond(distance) < chance) {
    const auto is_heavy_enough = [&](double by) { return Tail(least_freedom, by).chance_beyond(distance) >= chance; };
    return {least_freedom, turning_point(1, 1e6, is_heavy_enough)};
  }
  const auto is_too_light = [&](double freedom) { return Tail(freedom, 1).chance_beyond(distance) < chance; };
  return {turning_point(least_freedom, Tail().freedom_, is_too_light), 1};
}

Tail Tail::limited_to(double freedom) const { return {std::clamp(freedom, least_freedom, freedom_), stretch_}; }

Tail Tail::heavier_of(const Tail& other) const {
  return {std::min(freedom_, other.freedom_), std::max(stretch_, other.stretch_)};
}

double Tail::chance_beyond(double distance) const {
  if (distance <= 0) return 0.5;
  const double factor = wallace_factor(freedom_);
  const double quartile = std::sqrt(freedom_ * std::expm1(std::pow(normal_quartile / factor, 2) / freedom_));
  const double t = distance / stretch_ * quartile / normal_quartile;
  const double deviate = factor * std::sqrt(freedom_ * std::log1p(t * t / freedom_));
  return std::max(std::erfc(deviate / std::numbers::sqrt2) / 2, 1e-300);
}

double usual_maximum(std::vector<float> maxima, double share) {
  if (maxima.size() < least_place) return 0;
  const auto anchor = maxima.begin() + static_cast<std::ptrdiff_t>(place_of(share, maxima.size()) - 1);
  std::nth_element(maxima.begin(), anchor, maxima.end(), std::greater{});
  return *anchor;
}

Tail tail_of_maxima(const std::vector<float>& maxima, std::size_t readings, double share) {
  if (maxima.size() < least_place) return Tail().limited_to(least_freedom);
  const double anchor = usual_maximum(maxima, share);
  // Nearer the centre all tails look alike, and a fit would follow the noise.
  constexpr double least_distance = 2.5;
  if (readings == 0 || anchor < least_distance) return {};
  const auto place = static_cast<double>(place_of(share, maxima.size()));
  const double share_beyond = place / static_cast<double>(maxima.size() + 1);
  // The anchor is uncertain by about this, and a tail that is taken too light fails healthy nodes.
  const double margin = 1 + 0.45 / std::sqrt(place);
  return Tail::through(anchor * margin, -std::expm1(std::log1p(-share_beyond) / static_cast<double>(readings)));
}

double chance_of_worst(std::vector<double> chances, std::size_t readings) {
  std::ranges::sort(chances);
  const auto trials = static_cast<double>(std::max(readings, chances.size()));
  double least = 0;
  double log_choices = 0;
  double count = 0;
  for (const double chance : chances) {
    log_choices += std::log((trials - count) / (count + 1));
    least = std::min(least, log_binomial_tail(trials, ++count, chance, log_choices));
  }
  // The tries overlap so much that they count as about 2 ln n.
  return chances.empty() ? 1 : std::min(1.0, std::exp(least) * (1 + 2 * std::log(trials)));
}

std::optional<SampleSummary> summarise(std::vector<double> samples, Better better) {
  const auto is_measured = [](double sample) { return sample > 0 && std::isfinite(sample); };
  if (samples.size() < min_samples || !std::ranges::all_of(samples, is_measured)) return std::nullopt;
  std::ranges::sort(samples);
  if (better == Better::lower) std::ranges::reverse(samples);
  const auto kept = std::span(samples).subspan(std::max<std::size_t>(1, samples.size() / 100));
  return SampleSummary{mean(samples), mean(kept), mean(kept.first(kept.size() / 4))};
}

}  // namespace gpuvet::judge::robust
