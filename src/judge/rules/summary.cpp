#include "judge/rules/summary.hpp"

#include <algorithm>

#include "judge/rules/selection.hpp"

namespace gpuvet::rules {
namespace {

std::vector<SummaryRow> rows_of(const SummaryRule& rule, const Pools& pools, const results::Fleet& fleet) {
  using Kind = Statistic::Kind;
  std::vector<SummaryRow> rows;
  if (pools.empty()) {
    for (const Statistic& statistic : rule.statistics) rows.push_back({"", statistic.name});
  }
  bool all_integers = true;
  std::vector<double> values;
  for (const auto& [name, metrics] : pools) {
    const bool is_integer = gather(fleet, metrics, values);
    for (const Statistic& statistic : rule.statistics) {
      rows.push_back({name, statistic.name, compute(statistic, values)});
      const bool is_extreme = statistic.kind == Kind::min || statistic.kind == Kind::max;
      all_integers = all_integers && (statistic.kind == Kind::count || (is_extreme && is_integer));
    }
  }
  for (SummaryRow& row : rows) row.is_integer = all_integers;
  return rows;
}

}  // namespace

std::vector<SummarySection> summarize(const results::Fleet& fleet, const std::vector<SummaryRule>& rules,
                                      Warnings& warnings) {
  Selector selector(fleet);
  std::vector<SummarySection> sections;
  for (const SummaryRule& rule : rules) {
    auto section = std::ranges::find(sections, rule.category, &SummarySection::category);
    if (section == sections.end()) section = sections.insert(section, {rule.category});
    std::ranges::move(rows_of(rule, pools_of(rule, fleet, selector, warnings), fleet),
                      std::back_inserter(section->rows));
  }
  return sections;
}

}  // namespace gpuvet::rules
