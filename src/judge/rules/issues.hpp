#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "judge/rules/rule_file.hpp"
#include "results/fleet.hpp"

namespace gpuvet::rules {

/// What is held against each node. A bad baseline gives tens of millions of issues, whose words would take gigabytes,
/// so a node keeps only their numbers. It refers to the fleet and the rules.
class Issues {
 public:
  using Number = std::uint32_t;

  explicit Issues(const results::Fleet& fleet) : fleet_(&fleet) {}

  Number define(std::string words);
  /// That a metric meets the rule's criterion. Only a row of the fleet can have it.
  Number define(const DiagnosisRule& rule, std::size_t metric, double baseline);

  /// The nodes after the fleet's rows are those whose results could not be read.
  void add(std::size_t node, Number issue);
  /// Of those that the node has so far, the ones with the same words count as one.
  void merge_repeats(std::size_t node);
  void forget(std::size_t node);

  std::size_t count(std::size_t node) const;
  /// Sorted, and joined by commas.
  std::string text(std::size_t node) const;
  /// Stably, by descending text.
  void sort(std::span<std::size_t> nodes) const;

 private:
  struct Definition {
    std::string words;
    const DiagnosisRule* rule = nullptr;
    std::size_t metric = 0;
    double baseline = 0;
  };
  struct List {
    std::vector<Number> issues;
    /// So many of the first have no repeats in the text.
    std::size_t merged = 0;
  };

  Number keep(Definition definition);
  std::string words_of(Number issue, std::size_t node) const;
  std::vector<std::string> merged_words(std::size_t node) const;

  const results::Fleet* fleet_;
  std::vector<Definition> definitions_;
  std::map<std::string, Number> by_words_;
  std::vector<List> lists_;
};

}  // namespace gpuvet::rules
