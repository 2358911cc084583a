#include "judge/rules/rule_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.hpp"
#include "suite/fields.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::rules {
namespace {

using suite::fail_at;
using suite::Node;
using suite::Problems;
using Function = DiagnosisRule::Function;

constexpr std::array<std::string_view, 4> function_names{"variance", "value", "failure_check", "multi_rules"};

/// Gives the place of `node` to an error that has none.
template <class Read>
auto at_place_of(const Node& node, std::string_view lead, const Read& read) {
  const std::string& text = suite::text_of(node);
  try {
    return read(text);
  } catch (const InputError& error) {
    fail_at(node.place, fmt::format("{}{}", lead, error.what()));
  }
}

template <class Read>
void read_required(const Node& rule, std::string_view key, Problems& problems, const Read& read) {
  const Node* field = rule.given(key);
  if (field != nullptr && (field->is_scalar() || !field->children.empty())) {
    problems.attempt([&] { read(*field); });
  } else {
    problems.error(rule.key_place, fmt::format("rule '{}' needs '{}'", printable(rule.key, 80), key));
  }
}

Rule read_common(const Node& node, bool has_metrics, Problems& problems) {
  Rule rule{.name = node.key, .place = node.key_place};
  read_required(node, "categories", problems, [&](const Node& field) { rule.category = suite::text_of(field); });
  if (!has_metrics) return rule;
  read_required(node, "metrics", problems, [&](const Node& field) {
    for (const Node& item : suite::items_of(field)) {
      problems.attempt([&] { rule.patterns.emplace_back(suite::text_of(item), item.place); });
    }
  });
  return rule;
}

DiagnosisRule read_diagnosis_rule(const Node& node, std::vector<StoredName>& stored, Problems& problems) {
  if (node.given("statistics") != nullptr && node.given("function") == nullptr && node.given("criteria") == nullptr) {
    fail_at(node.key_place,
            fmt::format("rule '{}' is a summary's, not a diagnosis's; give this file to `result summary`, "
                        "or as --summary-rule-file",
                        printable(node.key, 80)));
  }
  suite::warn_of_unknown_keys(node, {"function", "criteria", "categories", "metrics", "store"}, problems);
  const Node* function = node.given("function");
  const bool is_multi = function != nullptr && function->text == "multi_rules";
  if (const Node* metrics = node.given("metrics"); metrics != nullptr && is_multi) {
    problems.warn(metrics->key_place, "multi_rules looks at stored results alone, so 'metrics' is ignored");
  }
  DiagnosisRule rule{read_common(node, !is_multi, problems)};
  suite::read_field(node, "store", problems, [&](const Node& field) { rule.stores = suite::boolean_of(field); });
  const bool stores_values = rule.stores && !is_multi && node.given("criteria") == nullptr;
  if (!stores_values || function != nullptr) {
    read_required(node, "function", problems, [&](const Node& field) {
      rule.function = at_place_of(
          field, "", [](const std::string& name) { return value_named<Function>(name, function_names, "function"); });
    });
  }
  if (stores_values) {
    rule.function = Function::none;
  } else {
    read_required(node, "criteria", problems, [&](const Node& field) {
      rule.criterion = at_place_of(field, "criteria: ", [&](const std::string& text) {
        return Criterion(text, is_multi ? std::optional(stored) : std::nullopt);
      });
    });
  }
  if (rule.stores) stored.push_back({rule.name, stores_values});
  return rule;
}

void read_aggregate(const Node& field, SummaryRule& rule) {
  const std::string& text = suite::text_of(field);
  if (text == "0" || text == "1" || Node{.text = text}.boolean().has_value()) {
    rule.aggregates = suite::boolean_of(field);
    return;
  }
  rule.aggregates = true;
  rule.pooling.emplace(text, field.place);
  if (rule.pooling->group_count() == 0) suite::fail_type(field, "true, false or a regular expression with a (group)");
}

SummaryRule read_summary_rule(const Node& node, Problems& problems) {
  if (node.given("criteria") != nullptr && node.given("statistics") == nullptr) {
    fail_at(node.key_place,
            fmt::format("rule '{}' is a diagnosis's, not a summary's; give this file to `result diagnosis`, "
                        "or as --diagnosis-rule-file",
                        printable(node.key, 80)));
  }
  suite::warn_of_unknown_keys(node, {"statistics", "categories", "metrics", "aggregate"}, problems);
  SummaryRule rule{read_common(node, true, problems)};
  read_required(node, "statistics", problems, [&](const Node& field) {
    for (const Node& item : suite::items_of(field)) {
      const auto statistic = statistic_named(suite::text_of(item));
      if (!statistic) {
        fail_at(item.place, fmt::format("{} is not a statistic; there are count, min, max, mean, std and p1 to p99",
                                        suite::describe(item)));
      }
      rule.statistics.push_back(*statistic);
    }
  });
  suite::read_field(node, "aggregate", problems, [&](const Node& field) { read_aggregate(field, rule); });
  return rule;
}

const Node& rules_in(const Node& root) {
  const Node* superbench = root.given("superbench");
  const Node* rules = superbench != nullptr ? superbench->given("rules") : nullptr;
  if (rules == nullptr || suite::members_of(*rules).empty()) {
    fail_at(superbench != nullptr ? superbench->key_place : root.place,
            "there are no rules; list them under 'superbench:', 'rules:'");
  }
  return *rules;
}

template <class Read>
void read_rules(const std::string& yaml, const std::string& file, Warnings& warnings, const Read& read) {
  Problems problems;
  problems.attempt([&] {
    const auto place_of_line = [&](int line) { return fmt::format("{}:{}", file, line); };
    const Node root = suite::read_yaml(yaml, place_of_line, problems);
    for (const Node& node : rules_in(root).children) problems.attempt([&] { read(node, problems); });
    // A rule that is indented too little would be lost without a word.
    suite::warn_of_unknown_keys(*root.given("superbench"), {"rules", "var", "enable", "benchmarks", "monitor", "env"},
                                problems);
  });
  if (problems.failures() > 0) {
    problems.promote_warnings();
    throw InputError(problems.report());
  }
  warnings.insert(warnings.end(), problems.warnings().begin(), problems.warnings().end());
}

}  // namespace

std::string Rule::says(std::string_view predicate) const {
  return suite::located(place, fmt::format("rule '{}' {}", printable(name, 80), predicate));
}

std::vector<DiagnosisRule> parse_diagnosis_rules(const std::string& yaml, const std::string& file, Warnings& warnings) {
  std::vector<DiagnosisRule> rules;
  std::vector<StoredName> stored;
  read_rules(yaml, file, warnings, [&](const Node& node, Problems& problems) {
    rules.push_back(read_diagnosis_rule(node, stored, problems));
  });
  return rules;
}

std::vector<SummaryRule> parse_summary_rules(const std::string& yaml, const std::string& file, Warnings& warnings) {
  std::vector<SummaryRule> rules;
  read_rules(yaml, file, warnings,
             [&](const Node& node, Problems& problems) { rules.push_back(read_summary_rule(node, problems)); });
  return rules;
}

}  // namespace gpuvet::rules
