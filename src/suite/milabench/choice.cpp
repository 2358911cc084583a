#include "suite/milabench/choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpuvet::milabench {
namespace {

using Labels = std::set<std::string>;

Labels labels_of(const Candidate& candidate) {
  const std::string& key = candidate.entry->key;
  const std::size_t colon = key.find(':');
  Labels labels{"*", key, key.substr(0, colon), key.substr(colon + 1)};
  for (const Node* holder : {candidate.entry, &candidate.settings}) {
    for (const char* field : {"group", "install_group", "tags"}) {
      const Node* value = holder->given(field);
      if (value == nullptr) continue;
      for (const Node& label : list_of(*value)) labels.insert(suite::text_of(label));
    }
  }
  return labels;
}

Labels words_in(const std::optional<std::string>& list) {
  Labels words;
  for (const std::string& word : split(list.value_or(""), ',')) words.emplace(trim(word));
  words.erase("");
  return words;
}

bool is_enabled(const Candidate& candidate) {
  const Node* enabled = candidate.settings.given("enabled");
  return enabled != nullptr ? suite::boolean_of(*enabled) : candidate.was_enabled;
}

}  // namespace

std::vector<const Candidate*> choose(const std::vector<Candidate>& candidates, const Options& options,
                                     Problems& problems) {
  const Labels selected = words_in(options.select);
  const Labels excluded = words_in(options.exclude);
  Labels all;
  Labels of_enabled;
  std::vector<const Candidate*> chosen;
  for (const Candidate& candidate : candidates) {
    const Labels labels = labels_of(candidate);
    all.insert(labels.begin(), labels.end());
    if (!is_enabled(candidate)) continue;
    of_enabled.insert(labels.begin(), labels.end());
    const auto is_its = [&](const std::string& word) { return labels.contains(word); };
    if ((selected.empty() || std::ranges::any_of(selected, is_its)) && std::ranges::none_of(excluded, is_its)) {
      chosen.push_back(&candidate);
    }
  }
  const auto unknown = [&](const std::string& word) {
    return unknown_name("name, group or tag", word, {all.begin(), all.end()});
  };
  for (const std::string& word : selected) {
    if (!all.contains(word)) fail_at("--select", unknown(word));
    if (!of_enabled.contains(word)) fail_at("--select", fmt::format("no entry that '{}' names is enabled", word));
  }
  // A list that was made for another release of milabench names more than there is.
  for (const std::string& word : excluded) {
    if (!all.contains(word)) problems.warn("--exclude", unknown(word));
  }
  if (chosen.empty()) fail_at(of_enabled.empty() ? "the suite" : "--exclude", "no entry is left to run");
  return chosen;
}

}  // namespace gpuvet::milabench
