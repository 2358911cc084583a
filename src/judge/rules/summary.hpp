#pragma once

#include <string>
#include <vector>

#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

struct SummaryRow {
  /// Empty in the rows of a rule that selects nothing, which have no value.
  std::string metric;
  std::string statistic;
  /// Not rounded; NaN if it is undefined.
  double value = results::missing;
  /// All of its rule's results are integers by their nature.
  bool is_integer = false;
};

struct SummarySection {
  std::string category;
  std::vector<SummaryRow> rows = {};
};

/// One section for each category, in the order of the rules.
std::vector<SummarySection> summarize(const results::Fleet& fleet, const std::vector<SummaryRule>& rules,
                                      Warnings& warnings);

}  // namespace gpuvet::rules
