#include "judge/rules/issues.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace gpuvet::rules {
namespace {

/// Where a text stands, as told by a little of it: how it departs from one text that all are held against.
struct Departure {
  /// 0 for the same text. The sooner it departs, the further above or below.
  std::ptrdiff_t distance = 0;
  std::string sequel;
  std::size_t node = 0;

  auto key() const { return std::tie(distance, sequel); }
};

Departure departure_of(std::size_t node, const std::string& text, const std::string& pivot) {
  constexpr std::size_t sequel_bytes = 256;
  if (text == pivot) return {.node = node};
  const std::ptrdiff_t shared = std::ranges::mismatch(text, pivot).in1 - text.begin();
  const std::ptrdiff_t distance = std::ssize(pivot) + 1 - shared;
  return {text > pivot ? distance : -distance, text.substr(static_cast<std::size_t>(shared), sequel_bytes), node};
}

}  // namespace

Issues::Number Issues::keep(Definition definition) {
  definitions_.push_back(std::move(definition));
  return static_cast<Number>(definitions_.size() - 1);
}

Issues::Number Issues::define(std::string words) {
  const auto [found, is_new] = by_words_.try_emplace(words);
  if (is_new) found->second = keep({std::move(words)});
  return found->second;
}

Issues::Number Issues::define(const DiagnosisRule& rule, std::size_t metric, double baseline) {
  return keep({"", &rule, metric, baseline});
}

void Issues::add(std::size_t node, Number issue) {
  if (node >= lists_.size()) lists_.resize(node + 1);
  lists_[node].issues.push_back(issue);
}

void Issues::merge_repeats(std::size_t node) {
  if (node < lists_.size()) lists_[node].merged = lists_[node].issues.size();
}

void Issues::forget(std::size_t node) {
  if (node < lists_.size()) lists_[node] = {};
}

std::string Issues::words_of(Number issue, std::size_t node) const {
  const auto& [words, rule, metric, baseline] = definitions_[issue];
  if (rule == nullptr) return words;
  const std::string& name = fleet_->metrics[metric].name;
  const double value = fleet_->metrics[metric].values[node];
  if (rule->function != DiagnosisRule::Function::variance) {
    return fmt::format("{}(VAL: {:.4f} Rule:{})", name, value, rule->criterion->text());
  }
  return fmt::format("{}(B/L: {:.4f} VAL: {:.4f} VAR: {:.2f}% Rule:{})", name, baseline, value,
                     (value - baseline) / baseline * 100, rule->criterion->text());
}

std::vector<std::string> Issues::merged_words(std::size_t node) const {
  std::vector<std::string> words;
  words.reserve(lists_[node].issues.size());
  for (std::size_t i = 0; i < lists_[node].merged; ++i) words.push_back(words_of(lists_[node].issues[i], node));
  sort_unique(words);
  return words;
}

std::size_t Issues::count(std::size_t node) const {
  return node < lists_.size() ? merged_words(node).size() + lists_[node].issues.size() - lists_[node].merged : 0;
}

std::string Issues::text(std::size_t node) const {
  if (node >= lists_.size()) return "";
  const auto& [issues, merged] = lists_[node];
  std::vector<std::string> words = merged_words(node);
  for (std::size_t i = merged; i < issues.size(); ++i) words.push_back(words_of(issues[i], node));
  std::ranges::sort(words);
  return join(words, ",");
}

void Issues::sort(std::span<std::size_t> nodes) const {
  for (std::vector ties{nodes}; !ties.empty();) {
    const std::span<std::size_t> tie = ties.back();
    ties.pop_back();
    if (tie.size() < 2) continue;
    const std::string pivot = text(tie.front());
    std::vector<Departure> departures{{.node = tie.front()}};
    for (const std::size_t node : tie.subspan(1)) departures.push_back(departure_of(node, text(node), pivot));
    std::ranges::stable_sort(departures, std::greater{}, &Departure::key);
    std::ranges::transform(departures, tie.begin(), &Departure::node);
    for (std::size_t first = 0, end = 0; first < tie.size(); first = end) {
      while (end < tie.size() && departures[end].key() == departures[first].key()) ++end;
      if (departures[first].distance != 0) ties.push_back(tie.subspan(first, end - first));
    }
  }
}

}  // namespace gpuvet::rules
