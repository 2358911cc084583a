#include "judge/rules/generation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "judge/rules/numbers.hpp"
#include "judge/rules/selection.hpp"
#include "judge/rules/tally.hpp"

namespace gpuvet::rules {
namespace {

using Function = DiagnosisRule::Function;

/// A fifth of the usual limit of 5%.
constexpr double harmful_rounding = 0.01;

struct Series {
  /// Its place among the pools, since many series may have the same values.
  std::size_t pool;
  /// Those that select it.
  std::vector<const DiagnosisRule*> rules = {};

  auto operator<=>(const Series&) const = default;
};

struct Estimate {
  /// NaN if there is no value.
  double mean = results::missing;
  bool is_integer = false;
  /// A rule removed every value.
  bool is_exhausted = false;
};

bool violates(const DiagnosisRule& rule, double value, double mean) {
  try {
    return rule.criterion->holds(rule.function == Function::variance ? (value - mean) / mean : value);
  } catch (const NoAnswer&) {
    // Diagnosis would not accept it either.
    return true;
  }
}

class Generator {
 public:
  Generator(const results::Fleet& fleet, const BaselineRecipe& recipe, Warnings& warnings)
      : fleet_(fleet), recipe_(recipe), warnings_(warnings) {}

  Baseline generate() {
    find_series();
    if (recipe_.diagnosis_rules) assign_rules();
    Baseline baseline = recipe_.previous;
    for (const auto& [name, series] : series_) {
      const auto previous = baseline.find(name);
      const bool is_kept = previous != baseline.end() && (previous->second.value != -1 || series.rules.empty());
      if (!is_kept && recipe_.diagnosis_rules && series.rules.empty()) continue;
      const Estimate& found = estimate(series);
      const double value = is_kept ? previous->second.value : found.mean;
      if (!std::isfinite(value)) {
        baseline.erase(name);
        empty_.add(name);
        continue;
      }
      const bool is_exact = found.is_integer || name.find("deterministic") != std::string::npos;
      const double written = is_exact ? value : rounded(value, recipe_.digits);
      baseline.insert_or_assign(name, BaselineEntry{written});
      if (!is_kept && found.is_exhausted) exhausted_.add(name);
      if (std::abs(written - value) > harmful_rounding * std::abs(value)) moved_.add(name);
    }
    warn();
    return baseline;
  }

 private:
  void find_series() {
    Selector selector(fleet_);
    for (const SummaryRule& rule : recipe_.summary_rules) {
      for (const auto& [name, metrics] : pools_of(rule, fleet_, selector, warnings_)) {
        if (rule.pooling) {
          for (const std::size_t metric : metrics) series_.emplace(fleet_.metrics[metric].name, Series{pools_.size()});
        } else {
          series_.emplace(name, Series{pools_.size()});
        }
        pools_.push_back(metrics);
      }
    }
  }

  void assign_rules() {
    std::vector<std::string_view> names;
    std::vector<Series*> in_order;
    for (auto& [name, series] : series_) {
      names.emplace_back(name);
      in_order.push_back(&series);
    }
    Selector selector(std::move(names));
    for (const DiagnosisRule& rule : *recipe_.diagnosis_rules) {
      if (rule.function != Function::variance && rule.function != Function::value) continue;
      for (const std::size_t i : selector.select(rule, warnings_, "series of the summary rules")) {
        in_order[i]->rules.push_back(&rule);
      }
    }
  }

  const Estimate& estimate(const Series& series) {
    const auto [found, is_new] = estimates_.try_emplace(series);
    Estimate& result = found->second;
    if (!is_new) return result;
    result.is_integer = gather(fleet_, pools_[series.pool], values_);
    std::erase_if(values_, [](double value) { return std::isinf(value); });
    result.mean = steady_mean(values_);
    for (const DiagnosisRule* rule : series.rules) {
      const auto is_out = [&](double value) { return violates(*rule, value, result.mean); };
      while (!values_.empty() && result.mean != 0 && std::erase_if(values_, is_out) > 0) {
        result.is_exhausted = values_.empty();
        if (!values_.empty()) result.mean = steady_mean(values_);
      }
    }
    return result;
  }

  void warn() {
    if (empty_) warnings_.push_back(fmt::format("there is no value, and so no baseline, for {}", empty_.text()));
    if (exhausted_) {
      warnings_.push_back(fmt::format(
          "no value of {} passes the diagnosis rules against their mean; if the nodes are of several kinds, make a "
          "baseline for each",
          exhausted_.text()));
    }
    if (moved_) {
      warnings_.push_back(fmt::format("rounding moves the baseline of {} by over {:g}%; raise --decimal-place-value",
                                      moved_.text(), 100 * harmful_rounding));
    }
  }

  const results::Fleet& fleet_;
  const BaselineRecipe& recipe_;
  Warnings& warnings_;
  std::vector<std::vector<std::size_t>> pools_;
  std::map<std::string, Series> series_;
  std::map<Series, Estimate> estimates_;
  std::vector<double> values_;
  Tally empty_;
  Tally exhausted_;
  Tally moved_;
};

}  // namespace

Baseline generate_baseline(const results::Fleet& fleet, const BaselineRecipe& recipe, Warnings& warnings) {
  return Generator(fleet, recipe, warnings).generate();
}

}  // namespace gpuvet::rules
