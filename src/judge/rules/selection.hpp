#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "judge/rules/name_index.hpp"
#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

/// Without a final ":<digits>".
std::string_view without_rank(std::string_view metric);

/// Names that the rules of one file choose from. A pattern finds a name that it is, or is found anywhere in. It does
/// not own their text, and throws InputError once the rules ask for too much work.
class Selector {
 public:
  explicit Selector(std::vector<std::string_view> names);
  /// Of its metrics.
  explicit Selector(const results::Fleet& fleet);

  /// The positions of the rule's names, in the order of their bytes. Warns of patterns that select nothing.
  std::vector<std::size_t> select(const Rule& rule, Warnings& warnings, std::string_view noun = "metric");
  /// Tells `use` which of `among` each of the rule's patterns finds, whatever their benchmark.
  void find_each(const Rule& rule, const std::vector<std::size_t>& among,
                 const std::function<void(const Regex&, const std::vector<std::size_t>&)>& use);
  RegexWork& work() { return work_; }

 private:
  /// Null if no name is of the pattern's benchmark.
  const NameIndex* index_for(const Regex& pattern) const;
  void allow(const Rule& rule, std::size_t tries);
  std::vector<std::size_t> find(const Regex& pattern, const NameIndex& index);

  std::vector<std::string_view> names_;
  std::map<std::string_view, NameIndex> by_benchmark_;
  std::size_t tries_ = 0;
  RegexWork work_;
};

/// The metrics of a summary rule, under the names that its `aggregate` gives them.
using Pools = std::map<std::string, std::vector<std::size_t>>;
Pools pools_of(const SummaryRule& rule, const results::Fleet& fleet, Selector& selector, Warnings& warnings);

/// Replaces `values` with all of those metrics that are not missing. Tells whether all are integers and none is
/// missing.
bool gather(const results::Fleet& fleet, const std::vector<std::size_t>& metrics, std::vector<double>& values);

}  // namespace gpuvet::rules
