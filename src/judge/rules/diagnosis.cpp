#include "judge/rules/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "judge/rules/selection.hpp"
#include "judge/rules/staleness.hpp"
#include "judge/rules/tally.hpp"

namespace gpuvet::rules {
namespace {

using Function = DiagnosisRule::Function;
using results::is_missing;

constexpr const char* missing_category = "FailedTest";
constexpr const char* damaged_category = "BadResult";
constexpr const char* unanswered_category = "RuleError";

/// A path or a damaged line may hold any bytes, and one bad one spoils a whole workbook.
std::string as_utf8(const std::string& text) { return Json::parse(dump_json(text)).get<std::string>(); }

/// A figure that we add to SuperBench's for a model. Patterns written for those find it, and their baselines lack it.
bool is_added_to_a_model(const std::string& name) {
  return !name.starts_with("megatron") &&
         matches_whole(std::string(without_rank(name)),
                       ".*_(train_step_time_[0-9.]+|"
                       "(train|inference)_(step_variation|peak_memory|tflops|mfu|energy_per_sample))");
}

/// A node while the rules run.
struct Case {
  NodeDiagnosis node;
  std::set<std::string> categories = {};
  bool lacks_values = false;
};

/// By descending categories, and then details.
std::vector<std::size_t> report_order(const Diagnosis& diagnosis) {
  std::map<std::string_view, std::vector<std::size_t>, std::greater<>> by_categories;
  for (std::size_t place = 0; place < diagnosis.nodes.size(); ++place) {
    if (!diagnosis.nodes[place].is_accepted()) by_categories[diagnosis.nodes[place].categories].push_back(place);
  }
  std::vector<std::size_t> order;
  for (auto& [categories, places] : by_categories) {
    diagnosis.issues.sort(places);
    order.insert(order.end(), places.begin(), places.end());
  }
  return order;
}

/// What one rule found.
struct Outcome {
  const DiagnosisRule& rule;
  std::vector<std::size_t> metrics;
  /// For each node.
  std::vector<std::size_t> counts;
  /// The rows for which its criterion had no answer, and why not.
  std::map<std::size_t, std::string> unanswered = {};
};

/// Goes rule by rule and metric by metric, since that is how a fleet lies in memory.
class Examination {
 public:
  Examination(const results::Fleet& fleet, const Baseline& baseline, Warnings& warnings)
      : fleet_(fleet), baseline_(baseline), warnings_(warnings), selector_(fleet), issues_(fleet) {
    for (const results::FleetNode& node : fleet.nodes) cases_.push_back({{.name = node.name, .row = cases_.size()}});
  }

  void apply(const DiagnosisRule& rule) {
    Outcome outcome{rule, selector_.select(rule, warnings_), std::vector<std::size_t>(cases_.size())};
    if (rule.function == Function::variance) pass_over_added_figures(outcome);
    for (const std::size_t metric : outcome.metrics) {
      columns_.try_emplace(fleet_.metrics[metric].name, DiagnosedMetric{metric});
    }
    if (rule.function == Function::multi_rules) {
      judge_stored(outcome);
    } else if (rule.function == Function::variance) {
      judge_variances(outcome);
    } else if (rule.function == Function::none) {
      note_gaps(outcome);
    } else {
      for (const std::size_t metric : outcome.metrics) judge_metric(outcome, metric, results::missing);
    }
    if (rule.function == Function::failure_check) check_presence(outcome);
    if (!outcome.unanswered.empty()) {
      Tally nodes;
      for (const auto& one : outcome.unanswered) nodes.add(cases_[one.first].node.name);
      errors_.push_back(
          rule.says(fmt::format("has no answer for node {}: {}", nodes.text(), outcome.unanswered.begin()->second)));
    }
    if (rule.stores) {
      stored_.push_back(std::move(outcome));
      return;
    }
    for (std::size_t row = 0; row < cases_.size(); ++row) cases_[row].node.is_defective |= outcome.counts[row] > 0;
  }

  Diagnosis finish() {
    add_problems();
    std::vector<NodeDiagnosis> nodes;
    Tally lacking;
    for (std::size_t place = 0; place < cases_.size(); ++place) {
      if (cases_[place].lacks_values && cases_[place].node.is_accepted()) lacking.add(cases_[place].node.name);
      nodes.push_back(close(place));
    }
    if (lacking) {
      warnings_.push_back(fmt::format(
          "accepted without some of the metrics that the rules select: node {}; only a failure_check rule makes a "
          "missing metric a defect",
          lacking.text()));
    }
    Diagnosis diagnosis{.nodes = std::move(nodes), .errors = std::move(errors_), .issues = std::move(issues_)};
    for (const auto& column : columns_) diagnosis.metrics.push_back(column.second);
    diagnosis.order = report_order(diagnosis);
    return diagnosis;
  }

 private:
  void add(std::size_t place, const std::string& category, Issues::Number issue) {
    cases_[place].categories.insert(category);
    issues_.add(place, issue);
  }

  NodeDiagnosis close(std::size_t place) {
    auto& [node, categories, lacks_values] = cases_[place];
    if (node.is_accepted()) {
      issues_.forget(place);
      return {.name = node.name, .row = node.row};
    }
    node.categories = join({categories.begin(), categories.end()}, ",");
    node.detail_count = issues_.count(place);
    return std::move(node);
  }

  /// Unless that would leave the rule with nothing to judge.
  void pass_over_added_figures(Outcome& outcome) {
    Tally passed_over;
    std::vector<std::size_t> kept;
    for (const std::size_t metric : outcome.metrics) {
      const std::string& name = fleet_.metrics[metric].name;
      if (!baseline_of(baseline_, name) && is_added_to_a_model(name)) {
        passed_over.add(name);
      } else {
        kept.push_back(metric);
      }
    }
    if (!passed_over || kept.empty()) return;
    outcome.metrics = std::move(kept);
    warnings_.push_back(outcome.rule.says(
        fmt::format("passes over {}, which SuperBench does not report and the baseline lacks", passed_over.text())));
  }

  void judge_variances(Outcome& outcome) {
    StalenessWatch watch(outcome.rule);
    Tally without_baseline;
    for (const std::size_t metric : outcome.metrics) {
      const auto& [name, values, is_integer] = fleet_.metrics[metric];
      const double baseline = baseline_of(baseline_, name).value_or(0);
      if (baseline == 0 && !std::ranges::all_of(values, is_missing)) without_baseline.add(name);
      if (without_baseline) continue;
      judge_metric(outcome, metric, baseline);
      watch.look_at(name, values, baseline);
    }
    if (without_baseline) {
      throw InputError(outcome.rule.says(
          fmt::format("needs a baseline other than 0 for {}; give it in --baseline-file", without_baseline.text())));
    }
    watch.report(warnings_);
  }

  void judge_metric(Outcome& outcome, std::size_t metric, double baseline) {
    const DiagnosisRule& rule = outcome.rule;
    const auto& [name, values, is_integer] = fleet_.metrics[metric];
    columns_[name] = {metric, rule.function, baseline};
    const Criterion& criterion = *rule.criterion;
    const bool is_relative = rule.function == Function::variance;
    std::optional<Issues::Number> gap;
    std::optional<Issues::Number> violation;
    for (std::size_t row = 0; row < values.size(); ++row) {
      const double value = values[row];
      if (is_missing(value)) {
        if (!gap) gap = issues_.define(name + "_miss");
        add(row, missing_category, *gap);
        cases_[row].lacks_values = true;
        continue;
      }
      const double x = is_relative ? (value - baseline) / baseline : value;
      try {
        if (!criterion.holds(x)) continue;
      } catch (const NoAnswer& error) {
        leave_unanswered(outcome, row, name, error);
        continue;
      }
      if (!violation) violation = issues_.define(rule, metric, baseline);
      ++outcome.counts[row];
      issues_.add(row, *violation);
      cases_[row].node.violations.resize(fleet_.metrics.size());
      cases_[row].node.violations[metric] = true;
      if (!rule.stores) cases_[row].categories.insert(rule.category);
    }
  }

  void note_gaps(const Outcome& outcome) {
    for (const std::size_t metric : outcome.metrics) {
      const std::vector<double>& values = fleet_.metrics[metric].values;
      for (std::size_t row = 0; row < values.size(); ++row) {
        if (is_missing(values[row])) cases_[row].lacks_values = true;
      }
    }
  }

  void check_presence(Outcome& outcome) {
    selector_.find_each(
        outcome.rule, outcome.metrics, [&](const Regex& pattern, const std::vector<std::size_t>& found) {
          for (std::size_t row = 0; row < cases_.size(); ++row) {
            const auto lacks = [&](std::size_t metric) { return is_missing(fleet_.metrics[metric].values[row]); };
            if (found.empty() || std::ranges::any_of(found, lacks)) ++outcome.counts[row];
            if (found.empty()) add(row, outcome.rule.category, issues_.define(pattern.text() + "_miss"));
          }
        });
    for (std::size_t row = 0; row < cases_.size(); ++row) issues_.merge_repeats(row);
  }

  void judge_stored(Outcome& outcome) {
    const DiagnosisRule& rule = outcome.rule;
    std::vector<Stored> stored(stored_.size());
    for (std::size_t i = 0; i < stored.size(); ++i) {
      if (stored_[i].rule.function != Function::none) continue;
      for (const std::size_t metric : stored_[i].metrics) stored[i].metrics.emplace_back(fleet_.metrics[metric].name);
      stored[i].values.resize(stored[i].metrics.size());
    }
    for (const auto& [i, metric] : rule.criterion->members()) {
      if (std::ranges::binary_search(stored[i].metrics, std::string_view(metric))) continue;
      throw InputError(rule.says(fmt::format("asks for '{}', which rule '{}' does not select", printable(metric, 160),
                                             printable(stored_[i].rule.name, 80))));
    }
    for (std::size_t row = 0; row < cases_.size(); ++row) {
      for (std::size_t i = 0; i < stored.size(); ++i) {
        stored[i].count = static_cast<double>(stored_[i].counts[row]);
        for (std::size_t j = 0; j < stored[i].values.size(); ++j) {
          stored[i].values[j] = fleet_.metrics[stored_[i].metrics[j]].values[row];
        }
      }
      try {
        if (!rule.criterion->holds(stored)) continue;
        outcome.counts[row] = 1;
        add(row, rule.category, issues_.define(rule.name + ":" + rule.criterion->text()));
      } catch (const NoAnswer& error) {
        leave_unanswered(outcome, row, rule.name, error);
      }
    }
  }

  void leave_unanswered(Outcome& outcome, std::size_t row, const std::string& subject, const NoAnswer& error) {
    outcome.unanswered.emplace(row, error.what());
    cases_[row].node.is_in_doubt = true;
    add(row, unanswered_category,
        issues_.define(fmt::format("{}(ERROR: {} Rule:{})", subject, error.what(), outcome.rule.criterion->text())));
  }

  void add_problems() {
    if (fleet_.problems.empty()) return;
    // Only the first problem of a name, or a node that is given n times would have n * n details.
    std::map<std::string_view, const results::FleetProblem*> unseen;
    for (const results::FleetProblem& problem : fleet_.problems) {
      if (!problem.node.empty()) unseen.emplace(problem.node, &problem);
    }
    const auto problems = unseen;
    for (const results::FleetNode& node : fleet_.nodes) unseen.erase(node.name);
    for (const auto& problem : unseen) cases_.push_back({{.name = std::string(problem.first)}});
    for (std::size_t place = 0; place < cases_.size(); ++place) {
      Case& one = cases_[place];
      const auto found = problems.find(one.node.name);
      if (found == problems.end()) continue;
      one.node.is_in_doubt = true;
      one.node.name = as_utf8(one.node.name);
      add(place, damaged_category, issues_.define(as_utf8(found->second->place + ": " + found->second->cause)));
    }
  }

  const results::Fleet& fleet_;
  const Baseline& baseline_;
  Warnings& warnings_;
  Selector selector_;
  Issues issues_;
  std::vector<Case> cases_;
  std::vector<Outcome> stored_;
  std::map<std::string_view, DiagnosedMetric> columns_;
  std::vector<std::string> errors_;
};

}  // namespace

std::vector<const NodeDiagnosis*> Diagnosis::rejected() const {
  std::vector<const NodeDiagnosis*> found;
  found.reserve(order.size());
  for (const std::size_t place : order) found.push_back(&nodes[place]);
  return found;
}

std::string Diagnosis::details(const NodeDiagnosis& node) const {
  return issues.text(static_cast<std::size_t>(&node - nodes.data()));
}

Diagnosis diagnose(const results::Fleet& fleet, const std::vector<DiagnosisRule>& rules, const Baseline& baseline,
                   Warnings& warnings) {
  Examination examination(fleet, baseline, warnings);
  for (const DiagnosisRule& rule : rules) examination.apply(rule);
  return examination.finish();
}

}  // namespace gpuvet::rules
