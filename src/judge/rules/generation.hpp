#pragma once

#include <optional>
#include <vector>

#include "judge/rules/baseline.hpp"
#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

struct BaselineRecipe {
  /// They choose and pool the series.
  std::vector<SummaryRule> summary_rules;
  /// If given, only the series that they select get an entry, from the values that pass them.
  std::optional<std::vector<DiagnosisRule>> diagnosis_rules;
  /// Its entries win, except that diagnosis rules replace a -1.
  Baseline previous;
  int digits = 2;
};

Baseline generate_baseline(const results::Fleet& fleet, const BaselineRecipe& recipe, Warnings& warnings);

}  // namespace gpuvet::rules
