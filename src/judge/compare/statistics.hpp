#pragma once

#include <limits>
#include <optional>
#include <vector>

namespace gpuvet::compare {

/// How uncertain an estimate is, and how well that is known.
struct Noise {
  double variance = 0;
  /// Degrees of freedom.
  double freedom = std::numeric_limits<double>::infinity();
};

/// Of a sum of independent terms, by Welch and Satterthwaite.
Noise operator+(const Noise& left, const Noise& right);

/// Of two views of the same noise, the one that shows more.
std::optional<Noise> larger(const std::optional<Noise>& left, const std::optional<Noise>& right);

/// `known`, raised to what a `rough` view of the same noise shows.
Noise at_least(const Noise& known, const std::optional<Noise>& rough);

struct Estimate {
  double value = 0;
  /// None from one value.
  std::optional<Noise> noise = {};
};

/// The mean, from eight values on without the lowest and the highest fifth, and its noise by Yuen's method. Needs at
/// least one value.
Estimate trimmed_mean(std::vector<double> values);

/// The noise of one of these values, by Rousseeuw and Croux's Qn, which a group that stands apart hardly raises. None
/// from fewer than three.
std::optional<Noise> robust_spread(std::vector<double> values);

/// The fewest degrees of freedom, from `fewest` to `most`, of a Student's t that these distances from its centre do not
/// rule out: the heaviest tails that they may have. Their scale should be near 1.
double tail_freedom(const std::vector<double>& distances, double fewest, double most);

/// The chance that noise alone gives a difference as large, in either direction: Student's t.
double chance_of(double difference, const Noise& noise);

/// Half the width of the 95% interval.
double margin_of(const Noise& noise);

/// Benjamini and Hochberg's limit: of the chances at or below it, on average at most 5% are noise. `tests` also counts
/// those whose chance is too large to matter and is not given. Negative if none stands out.
double discovery_limit(std::vector<double> chances, std::size_t tests);

/// That 5%.
inline constexpr double false_share = 0.05;

}  // namespace gpuvet::compare
