#include "judge/rules/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpuvet::rules {
namespace {

std::optional<std::string_view> benchmark_of(std::string_view name) {
  if (name.find('/') == std::string_view::npos) return std::nullopt;
  return name.substr(0, name.find_first_of("/:"));
}

std::vector<std::string_view> metric_names(const results::Fleet& fleet) {
  std::vector<std::string_view> names;
  names.reserve(fleet.metrics.size());
  for (const results::FleetMetric& metric : fleet.metrics) names.emplace_back(metric.name);
  return names;
}

std::string pooled_name(const SummaryRule& rule, std::string_view metric) {
  auto groups = rule.pooling ? rule.pooling->search(metric) : std::nullopt;
  if (!groups) return std::string(rule.aggregates ? without_rank(metric) : metric);
  std::ranges::stable_sort(*groups, {}, &Regex::Span::begin);
  std::string name;
  std::size_t copied = 0;
  for (const Regex::Span& group : *groups) {
    // A group within another has gone with it.
    if (group.begin < copied) continue;
    name.append(metric.substr(copied, group.begin - copied)).append("*");
    copied = group.end;
  }
  return name.append(metric.substr(copied));
}

}  // namespace

std::string_view without_rank(std::string_view metric) {
  const std::size_t last = metric.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < metric.size() && metric[last] == ':' ? metric.substr(0, last)
                                                                                           : metric;
}

bool finds(const Regex& pattern, std::string_view name) {
  return pattern.text() == name || pattern.search(name).has_value();
}

Selector::Selector(std::vector<std::string_view> names) : names_(std::move(names)) {
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (const auto benchmark = benchmark_of(names_[i])) by_benchmark_[*benchmark].push_back(i);
  }
}

Selector::Selector(const results::Fleet& fleet) : Selector(metric_names(fleet)) {}

std::vector<std::size_t> Selector::select(const Rule& rule, Warnings& warnings, std::string_view noun) const {
  std::vector<std::size_t> selected;
  std::vector<const Regex*> idle;
  for (const Regex& pattern : rule.patterns) {
    const std::size_t before = selected.size();
    const auto benchmark = benchmark_of(pattern.text());
    if (const auto found = benchmark ? by_benchmark_.find(*benchmark) : by_benchmark_.end();
        found != by_benchmark_.end()) {
      std::ranges::copy_if(found->second, std::back_inserter(selected),
                           [&](std::size_t i) { return finds(pattern, names_[i]); });
    }
    if (selected.size() == before) idle.push_back(&pattern);
  }
  if (!idle.empty()) {
    const std::string& text = idle.front()->text();
    const auto benchmark = benchmark_of(text);
    std::string hint = "a pattern starts with a benchmark's name and '/'";
    if (trim(text) != text || text.find("\u00a0") != std::string::npos) {
      hint = "it has a stray or a no-break space";
    } else if (benchmark && by_benchmark_.contains(*benchmark)) {
      hint = fmt::format("that benchmark has names like '{}'",
                         printable(names_[by_benchmark_.at(*benchmark).back()], 120));
    } else if (benchmark) {
      hint = fmt::format("there is none of a benchmark '{}'", printable(*benchmark, 80));
    }
    warnings.push_back(rule.says(fmt::format(
        "{}: '{}' selects no {}{}; {}", selected.empty() ? "matches nothing" : "matches only in part",
        printable(text, 120), noun, idle.size() > 1 ? fmt::format(", like {} more", idle.size() - 1) : "", hint)));
  }
  std::ranges::sort(selected, {}, [&](std::size_t i) { return names_[i]; });
  selected.erase(std::unique(selected.begin(), selected.end()), selected.end());
  return selected;
}

Pools pools_of(const SummaryRule& rule, const results::Fleet& fleet, const Selector& selector, Warnings& warnings) {
  Pools pools;
  for (const std::size_t metric : selector.select(rule, warnings)) {
    pools[pooled_name(rule, fleet.metrics[metric].name)].push_back(metric);
  }
  return pools;
}

bool gather(const results::Fleet& fleet, const std::vector<std::size_t>& metrics, std::vector<double>& values) {
  values.clear();
  bool is_integer = true;
  for (const std::size_t metric : metrics) {
    values.insert(values.end(), fleet.metrics[metric].values.begin(), fleet.metrics[metric].values.end());
    is_integer = is_integer && fleet.metrics[metric].is_integer;
  }
  return std::erase_if(values, [](double value) { return results::is_missing(value); }) == 0 && is_integer;
}

}  // namespace gpuvet::rules
