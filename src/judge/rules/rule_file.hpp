#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/rules/criterion.hpp"
#include "judge/rules/regex.hpp"
#include "judge/rules/statistics.hpp"

namespace gpuvet::rules {

using Warnings = std::vector<std::string>;

struct Rule {
  std::string name;
  /// "file:line".
  std::string place;
  std::string category;
  std::vector<Regex> patterns;

  /// "file:line: rule 'name' <predicate>", for a warning or an error.
  std::string says(std::string_view predicate) const;
};

struct DiagnosisRule : Rule {
  /// `none` only stores values, and is the one kind without a criterion.
  enum class Function { variance, value, failure_check, multi_rules, none };
  Function function = Function::none;
  std::optional<Criterion> criterion = {};
  bool stores = false;
};

struct SummaryRule : Rule {
  std::vector<Statistic> statistics = {};
  bool aggregates = false;
  /// Its groups are what pooled metrics differ in; without it, that is their rank.
  std::optional<Regex> pooling = {};
};

// Both throw InputError with every error that they find, each with `file` and its line.
std::vector<DiagnosisRule> parse_diagnosis_rules(const std::string& yaml, const std::string& file, Warnings& warnings);
std::vector<SummaryRule> parse_summary_rules(const std::string& yaml, const std::string& file, Warnings& warnings);

}  // namespace gpuvet::rules
