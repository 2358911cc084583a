#include "judge/rules/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace gpuvet::rules {
namespace {

/// Of a pattern on a name. Rules for 2,000 metrics make a few thousand.
constexpr std::size_t max_tries = 5'000'000;
constexpr std::size_t max_tries_a_name = 100;
/// What a search gets at that many tries. With fewer it gets more, so that their product stays the same.
constexpr std::size_t least_free_steps = 200;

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

std::string pooled_name(const SummaryRule& rule, std::string_view metric, RegexWork& work) {
  auto groups = rule.pooling ? rule.pooling->search(metric, work) : std::nullopt;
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

Selector::Selector(std::vector<std::string_view> names) : names_(std::move(names)) {
  std::map<std::string_view, std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (const auto benchmark = benchmark_of(names_[i])) members[*benchmark].push_back(i);
  }
  for (auto& [benchmark, own] : members) by_benchmark_.try_emplace(benchmark, names_, std::move(own));
}

Selector::Selector(const results::Fleet& fleet) : Selector(metric_names(fleet)) {}

const NameIndex* Selector::index_for(const Regex& pattern) const {
  const auto benchmark = benchmark_of(pattern.text());
  const auto found = benchmark ? by_benchmark_.find(*benchmark) : by_benchmark_.end();
  return found == by_benchmark_.end() ? nullptr : &found->second;
}

void Selector::allow(const Rule& rule, std::size_t tries) {
  const std::size_t most = std::max(max_tries, max_tries_a_name * names_.size());
  tries_ += tries;
  if (tries_ > most) {
    throw InputError(rule.says(fmt::format(
        "takes the patterns to more than {} tries on names; use fewer, or start each with more of its metric's name",
        most)));
  }
  work_.free_steps = static_cast<std::uint32_t>(
      std::min<std::size_t>(least_free_steps * most / std::max<std::size_t>(tries_, 1), RegexWork::most_free_steps));
}

std::vector<std::size_t> Selector::find(const Regex& pattern, const NameIndex& index) {
  std::vector<std::size_t> found = index.candidates(pattern.text());
  std::erase_if(found, [&](std::size_t i) { return pattern.text() != names_[i] && !pattern.search(names_[i], work_); });
  return found;
}

void Selector::find_each(const Rule& rule, const std::vector<std::size_t>& among,
                         const std::function<void(const Regex&, const std::vector<std::size_t>&)>& use) {
  const NameIndex index(names_, among);
  std::size_t tries = 0;
  for (const Regex& pattern : rule.patterns) tries += index.count(pattern.text());
  allow(rule, tries);
  for (const Regex& pattern : rule.patterns) use(pattern, find(pattern, index));
}

std::vector<std::size_t> Selector::select(const Rule& rule, Warnings& warnings, std::string_view noun) {
  std::size_t tries = 0;
  for (const Regex& pattern : rule.patterns) {
    if (const NameIndex* index = index_for(pattern)) tries += index->count(pattern.text());
  }
  allow(rule, tries);

  std::vector<std::size_t> selected;
  std::vector<const Regex*> idle;
  for (const Regex& pattern : rule.patterns) {
    const std::size_t before = selected.size();
    if (const NameIndex* index = index_for(pattern)) {
      std::ranges::copy(find(pattern, *index), std::back_inserter(selected));
    }
    if (selected.size() == before) idle.push_back(&pattern);
    if (selected.size() > 2 * names_.size()) sort_unique(selected);
  }
  if (!idle.empty()) {
    const std::string& text = idle.front()->text();
    const auto benchmark = benchmark_of(text);
    std::string hint = "a pattern starts with a benchmark's name and '/'";
    if (trim(text) != text || text.find("\u00a0") != std::string::npos) {
      hint = "it has a stray or a no-break space";
    } else if (benchmark && by_benchmark_.contains(*benchmark)) {
      hint = fmt::format("that benchmark has names like '{}'",
                         printable(names_[by_benchmark_.at(*benchmark).members().back()], 120));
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

Pools pools_of(const SummaryRule& rule, const results::Fleet& fleet, Selector& selector, Warnings& warnings) {
  Pools pools;
  for (const std::size_t metric : selector.select(rule, warnings)) {
    pools[pooled_name(rule, fleet.metrics[metric].name, selector.work())].push_back(metric);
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
