#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/rules/baseline.hpp"
#include "judge/rules/issues.hpp"
#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

struct NodeDiagnosis {
  std::string name;
  /// In the fleet; none for a node whose result could not be read.
  std::optional<std::size_t> row = {};
  /// It broke a rule.
  bool is_defective = false;
  /// Its result is damaged, or a criterion had no answer for it.
  bool is_in_doubt = false;
  /// Sorted and joined by commas; empty if it is accepted.
  std::string categories = {};
  std::size_t detail_count = 0;
  /// Whether each of the fleet's metrics met a criterion; empty if none did.
  std::vector<bool> violations = {};

  bool is_accepted() const { return !is_defective && !is_in_doubt; }
};

struct DiagnosedMetric {
  /// In the fleet.
  std::size_t metric;
  /// Of the last rule that judged it.
  DiagnosisRule::Function function = DiagnosisRule::Function::none;
  double baseline = results::missing;
};

/// It refers to the fleet and the rules.
struct Diagnosis {
  /// In the order of the input.
  std::vector<NodeDiagnosis> nodes;
  /// All that any rule selected, in the order of their names' bytes.
  std::vector<DiagnosedMetric> metrics;
  /// Criteria that had no answer for some node.
  std::vector<std::string> errors;
  /// By the places in `nodes`.
  Issues issues;
  /// The places of `rejected()`.
  std::vector<std::size_t> order = {};

  /// Of one of `nodes`, made at each call: sorted and joined by commas, and empty if it is accepted.
  std::string details(const NodeDiagnosis& node) const;
  /// The nodes that are not accepted, in the order of the report.
  std::vector<const NodeDiagnosis*> rejected() const;
};

/// Throws InputError if a variance rule has no baseline for a value, or a criterion names a metric that is not stored.
Diagnosis diagnose(const results::Fleet& fleet, const std::vector<DiagnosisRule>& rules, const Baseline& baseline,
                   Warnings& warnings);

}  // namespace gpuvet::rules
