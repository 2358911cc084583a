#include "judge/compare/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/stats.hpp"

namespace gpuvet::compare {
namespace {

/// Beyond this, t is the normal distribution for any purpose here.
constexpr double most_freedom = 1000;
/// Trimming fewer would leave too few to show the noise.
constexpr std::size_t fewest_to_trim = 8;

double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

/// The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22) and Lentz's method.
double incomplete_beta(double a, double b, double x) {
  constexpr double tiny = 1e-300;
  constexpr double precision = 1e-12;
  constexpr int most_terms = 1000;
  if (x <= 0) return 0;
  if (x > (a + 1) / (a + b + 2)) return 1 - incomplete_beta(b, a, 1 - x);
  double fraction = 1;
  double above = 1;
  double below = 0;
  for (int term = 1; term <= most_terms; ++term) {
    const double m = std::floor(term / 2.0);
    const double top = term % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
    const double d = top * x / ((a + term - 1) * (a + term));
    below = 1 / (1 + (d * below) + tiny);
    above = 1 + (d / above) + tiny;
    fraction *= above * below;
    if (std::abs((above * below) - 1) < precision) break;
  }
  const double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
  return std::exp((a * std::log(x)) + (b * std::log1p(-x)) - log_beta) / (a * fraction);
}

/// What makes Qn the standard deviation of a normal distribution (Croux and Rousseeuw, 1992).
double qn_factor(std::size_t count) {
  constexpr double for_many = 2.2219;
  constexpr std::array for_few{0.994, 0.512, 0.844, 0.611, 0.857, 0.669, 0.872};
  if (count - 3 < for_few.size()) return for_many * for_few.at(count - 3);
  const auto n = static_cast<double>(count);
  return for_many * n / (n + (count % 2 == 1 ? 1.4 : 3.8));
}

/// Of Student's t at the scale that fits best, less a constant.
double log_likelihood(const std::vector<double>& distances, double freedom) {
  constexpr int steps = 6;
  const auto count = static_cast<double>(distances.size());
  double variance = 1;
  for (int step = 0; step < steps; ++step) {
    double weights = 0;
    double squares = 0;
    for (const double distance : distances) {
      const double weight = 1 / ((freedom * variance) + (distance * distance));
      weights += weight;
      squares += weight * distance * distance;
    }
    variance = squares / weights;
  }
  double sum = 0;
  for (const double distance : distances) sum += std::log1p(distance * distance / (freedom * variance));
  const double peak = log_gamma((freedom + 1) / 2) - log_gamma(freedom / 2) - (std::log(freedom * variance) / 2);
  return (count * peak) - ((freedom + 1) / 2 * sum);
}

}  // namespace

Noise operator+(const Noise& left, const Noise& right) {
  const double variance = left.variance + right.variance;
  if (variance == 0) return {};
  const auto doubt = [&](const Noise& term) { return std::pow(term.variance / variance, 2) / term.freedom; };
  return {.variance = variance, .freedom = 1 / (doubt(left) + doubt(right))};
}

std::optional<Noise> larger(const std::optional<Noise>& left, const std::optional<Noise>& right) {
  if (!left || !right) return left ? left : right;
  return left->variance > right->variance ? left : right;
}

Noise at_least(const Noise& known, const std::optional<Noise>& rough) {
  if (!rough || rough->variance <= known.variance) return known;
  return {.variance = rough->variance, .freedom = std::max(known.freedom, rough->freedom)};
}

Estimate trimmed_mean(std::vector<double> values) {
  if (values.size() == 1) return {.value = values.front()};
  std::ranges::sort(values);
  const std::size_t cut = values.size() < fewest_to_trim ? 0 : values.size() / 5;
  const std::span<const double> kept = std::span(values).subspan(cut, values.size() - (2 * cut));
  const double centre = mean(kept);
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double squares = std::pow(standard_deviation(values), 2) * static_cast<double>(values.size() - 1);
  const auto count = static_cast<double>(kept.size());
  return {.value = centre, .noise = Noise{.variance = squares / (count * (count - 1)), .freedom = count - 1}};
}

std::optional<Noise> robust_spread(std::vector<double> values) {
  // Qn takes time in the square of the count, and so many evenly spaced values tell it as well as all.
  constexpr std::size_t most = 63;
  if (values.size() < 3) return std::nullopt;
  std::ranges::sort(values);
  const std::size_t count = std::min(values.size(), most);
  const auto value = [&](std::size_t index) { return values[((2 * index) + 1) * values.size() / (2 * count)]; };
  std::vector<double> gaps;
  for (std::size_t high = 1; high < count; ++high) {
    for (std::size_t low = 0; low < high; ++low) gaps.push_back(value(high) - value(low));
  }
  const std::size_t half = (count / 2) + 1;
  const auto quartile = gaps.begin() + static_cast<std::ptrdiff_t>((half * (half - 1) / 2) - 1);
  std::ranges::nth_element(gaps, quartile);
  // From few values it is about half as efficient as the standard deviation.
  return Noise{.variance = std::pow(*quartile * qn_factor(count), 2),
               .freedom = static_cast<double>(values.size() - 1) / 2};
}

double tail_freedom(const std::vector<double>& distances, double fewest, double most) {
  // Half of chi-squared at 99% on one side.
  constexpr double ruled_out = 2.7;
  constexpr double step = 1.3;
  if (distances.empty()) return fewest;
  std::vector<std::pair<double, double>> fits;
  for (int steps = 0; fits.empty() || fits.back().first < most; ++steps) {
    const double freedom = std::min(most, fewest * std::pow(step, steps));
    fits.emplace_back(freedom, log_likelihood(distances, freedom));
    if (fits.back().second < fits.front().second) break;
  }
  const double best = std::ranges::max(fits, {}, &std::pair<double, double>::second).second;
  for (const auto& [freedom, fit] : fits) {
    if (fit >= best - ruled_out) return freedom;
  }
  return fewest;
}

double chance_of(double difference, const Noise& noise) {
  if (difference == 0) return 1;
  const double freedom = std::min(noise.freedom, most_freedom);
  return incomplete_beta(freedom / 2, 0.5, freedom / (freedom + (difference * difference / noise.variance)));
}

double margin_of(const Noise& noise) {
  constexpr int halvings = 40;
  // Student's t at 97.5% is between these for one degree of freedom or more.
  double low = 1.9;
  double high = 12.8;
  for (int step = 0; step < halvings; ++step) {
    const double middle = (low + high) / 2;
    (chance_of(middle, {.variance = 1, .freedom = noise.freedom}) > false_share ? low : high) = middle;
  }
  return high * std::sqrt(noise.variance);
}

double discovery_limit(std::vector<double> chances, std::size_t tests) {
  std::ranges::sort(chances);
  for (std::size_t rank = chances.size(); rank > 0; --rank) {
    if (chances[rank - 1] <= false_share * static_cast<double>(rank) / static_cast<double>(tests)) {
      return chances[rank - 1];
    }
  }
  return -1;
}

}  // namespace gpuvet::compare
