#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

/// Without a final ":<digits>".
std::string_view without_rank(std::string_view metric);

/// Whether the pattern is the name itself or is found anywhere in it.
bool finds(const Regex& pattern, std::string_view name);

/// Names that rules choose from. It does not own their text.
class Selector {
 public:
  explicit Selector(std::vector<std::string_view> names);
  /// Of its metrics.
  explicit Selector(const results::Fleet& fleet);

  /// The positions of the rule's names, in the order of their bytes. Warns of patterns that select nothing.
  std::vector<std::size_t> select(const Rule& rule, Warnings& warnings, std::string_view noun = "metric") const;

 private:
  std::vector<std::string_view> names_;
  std::map<std::string_view, std::vector<std::size_t>> by_benchmark_;
};

/// The metrics of a summary rule, under the names that its `aggregate` gives them.
using Pools = std::map<std::string, std::vector<std::size_t>>;
Pools pools_of(const SummaryRule& rule, const results::Fleet& fleet, const Selector& selector, Warnings& warnings);

/// Replaces `values` with all of those metrics that are not missing. Tells whether all are integers and none is
/// missing.
bool gather(const results::Fleet& fleet, const std::vector<std::size_t>& metrics, std::vector<double>& values);

}  // namespace gpuvet::rules
