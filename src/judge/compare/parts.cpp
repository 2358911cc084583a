#include "judge/compare/parts.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvet::compare {
namespace {

/// For their median to be safe from one stray reading.
constexpr std::size_t fewest_metrics = 5;
/// Enough to get past the copies of one reading, such as a collective's time, algbw and busbw.
constexpr std::size_t most_partners = 4;
/// A score counts for no more than this in a correlation, so that a few parts do not make it.
constexpr double widest_score = 2;

std::vector<double> sizes_of(const std::vector<Shift>& shifts) {
  std::vector<double> sizes;
  sizes.reserve(shifts.size());
  for (const Shift& shift : shifts) sizes.push_back(shift.size);
  return sizes;
}

/// The siblings' noise, unless this metric's parts differ by more. Among so few, one part that stands apart doubles
/// even a robust `spread`, so the others must differ by as much without it.
Noise beside_siblings(const Noise& siblings, std::vector<double> sizes, std::optional<Noise> spread) {
  if (spread) {
    const double middle = median(sizes);
    sizes.erase(std::ranges::max_element(sizes, {}, [&](double size) { return std::abs(size - middle); }));
    spread->variance = std::min(spread->variance, std::pow(standard_deviation(sizes), 2));
  }
  return at_least(siblings, spread);
}

/// Parts are tested against the whole only if that has moved: half of them changing must not hide in the middle.
double centre_of(const Shift& all, double allowance) {
  const bool has_moved = all.noise && chance_of(all.size, *all.noise + between_runs(all, allowance)) < 1e-3;
  return has_moved ? all.size : 0;
}

}  // namespace

void PartTests::add(const Change& whole, const Shift& all, const std::vector<Shift>& shifts,
                    const std::optional<Noise>& siblings) {
  allowance_ = std::max(allowance_, whole.allowance);
  if (whole.bearing == Bearing::described || shifts.size() == 1) return;
  siblings_ = larger(siblings_, siblings);
  const std::vector<double> sizes = sizes_of(shifts);
  const auto spread = robust_spread(sizes);
  std::optional<std::size_t> scored;
  if (whole.bearing == Bearing::judged) {
    const double sign = gain_sign(whole.better);
    for (const Shift& shift : shifts) gains_[shift.part].push_back(sign * shift.size);
    if (spread && spread->variance > 0 && shifts.size() >= enough_parts && are_lone(shifts)) {
      scored = scores_.size();
      const double middle = median(sizes);
      const double scale = sign / std::sqrt(spread->variance);
      std::vector<Score>& scores = scores_.emplace_back();
      for (const Shift& shift : shifts) scores.push_back({shift.part, (shift.size - middle) * scale});
    }
  }
  // The siblings' noise already allows for heavy tails.
  test_each(whole, all, shifts, siblings ? beside_siblings(*siblings, sizes, spread) : spread, !siblings, scored);
}

void PartTests::test_each(const Change& whole, const Shift& all, const std::vector<Shift>& shifts,
                          const std::optional<Noise>& spread, bool has_heavy_tails, std::optional<std::size_t> scored) {
  const double centre = centre_of(all, whole.allowance);
  for (const Shift& shift : shifts) {
    const auto shown = larger(shift.noise, spread);
    // With two parts and no samples nothing shows the noise, and one may be all that moved the whole.
    if (!shown) continue;
    Noise noise = *shown + between_runs(shift, whole.allowance);
    noise.freedom = std::min(noise.freedom, steady_freedom);
    ++count_;
    const double beyond = shift.size - centre;
    // No distribution gives a small chance within two standard errors, and most parts of a fleet end here.
    if (beyond * beyond < 4 * noise.variance || beyond * shift.size <= 0) continue;
    Test test{.change = whole, .noise = noise};
    test.change.pairs = 1;
    test.change.status = Status::noise;
    test.change.change = std::expm1(shift.size);
    test.change.basis = shift.noise && shown->variance == shift.noise->variance ? shift.basis : "parts";
    if (whole.old_value) {
      test.change.old_value = shift.values.before;
      test.change.new_value = shift.values.after;
    }
    suspects_.push_back({std::move(test), shift.part, beyond, has_heavy_tails && !shift.noise, scored});
  }
}

/// A part that is a little slower in all of a benchmark's metrics may stand out in none of them.
void PartTests::test_medians() {
  std::vector<Shift> medians;
  for (const auto& [part, gains] : gains_) {
    if (gains.size() < fewest_metrics) continue;
    medians.push_back({.part = part, .node = matching_->owners[part.owner].node, .size = median(gains)});
  }
  if (medians.empty()) return;
  const Change whole{.metric = key_ + "/*", .better = Better::higher, .allowance = allowance_};
  auto spread = robust_spread(sizes_of(medians));
  if (spread && siblings_) {
    const double variance = siblings_->variance / static_cast<double>(fewest_metrics);
    spread = beside_siblings({.variance = variance, .freedom = siblings_->freedom}, sizes_of(medians), spread);
  }
  test_each(whole, pooled(medians), medians, spread, false, std::nullopt);
}

/// Noise strays as far in OLD as in NEW, so the gains show its tails, and no loss can pass itself off as one of them.
double PartTests::lone_freedom() const {
  std::vector<double> gains;
  for (const std::vector<Score>& scores : scores_) {
    for (const Score& score : scores) {
      if (score.value > 0) gains.push_back(score.value);
    }
  }
  return tail_freedom(gains, lone_reading_freedom, steady_freedom);
}

/// Over the parts that have both, less the one in question, which is at the widest in both. Never below zero.
double PartTests::correlation(std::size_t one, std::size_t other) {
  const auto [known, is_new] = correlations_.try_emplace(std::minmax(one, other), 1);
  if (!is_new) return known->second;
  double products = -widest_score * widest_score;
  double squares = products;
  auto match = scores_[other].begin();
  for (const Score& score : scores_[one]) {
    while (match != scores_[other].end() && match->part < score.part) ++match;
    if (match == scores_[other].end() || match->part != score.part) continue;
    const double left = std::clamp(score.value, -widest_score, widest_score);
    const double right = std::clamp(match->value, -widest_score, widest_score);
    products += left * right;
    squares += ((left * left) + (right * right)) / 2;
  }
  if (squares > 0) known->second = std::max(0.0, products / squares);
  return known->second;
}

/// Two readings of one part seldom stray together, unless their metrics always move together, as a step's time and its
/// throughput do. The chance of both is that of one to the power of 2 / (1 + correlation) (Ledford and Tawn, 1996).
void PartTests::join_agreeing(std::vector<Suspect*> losses) {
  std::ranges::stable_sort(losses, {}, [](const Suspect* loss) { return loss->test.chance; });
  std::vector<std::pair<std::size_t, double>> partners;
  for (std::size_t index = 0; index < std::min(losses.size(), most_partners); ++index)
    partners.emplace_back(losses[index]->scored.value_or(0), losses[index]->test.chance);
  const auto choices = static_cast<double>(scores_.size() - 1);
  for (Suspect* loss : losses) {
    const std::size_t metric = loss->scored.value_or(0);
    const double own = loss->test.chance;
    for (const auto& [partner, chance] : partners) {
      const double weaker = std::max(own, chance);
      if (partner == metric || choices * weaker * weaker >= loss->test.chance) continue;
      const double both = choices * std::pow(weaker, 2 / (1 + correlation(metric, partner)));
      loss->test.chance = std::min(loss->test.chance, both);
    }
  }
}

std::size_t PartTests::finish(std::vector<Test>& tests) {
  test_medians();
  const double freedom = lone_freedom();
  std::map<Part, std::vector<Suspect*>> losses;
  for (Suspect& suspect : suspects_) {
    Test& test = suspect.test;
    if (suspect.is_lone)
      test.noise.freedom = std::min(test.noise.freedom, suspect.scored ? freedom : lone_reading_freedom);
    test.chance = chance_of(suspect.beyond, test.noise);
    if (suspect.scored && test.chance <= false_share && test.change.loss() > 0)
      losses[suspect.part].push_back(&suspect);
  }
  for (auto& [part, own] : losses) join_agreeing(std::move(own));
  for (Suspect& suspect : suspects_) {
    if (suspect.test.chance > false_share) continue;
    suspect.test.change.part = label_of(suspect.part, *matching_);
    tests.push_back(std::move(suspect.test));
  }
  return count_;
}

}  // namespace gpuvet::compare
