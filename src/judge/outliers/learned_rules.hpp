#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "judge/outliers/outliers.hpp"

namespace gpuvet::judge {

/// A node is a defect if so many of a key's speeds have each lost more than this share.
struct SlownessRule {
  std::size_t count;
  double loss;
};

/// The metrics are places in Fleet::metrics, by name.
struct KeyRules {
  std::string key;
  std::vector<std::size_t> speeds = {};
  std::vector<SlownessRule> rules = {};
  /// Those of every role that all nodes which did not fail have.
  std::vector<std::size_t> required = {};
  /// Return codes, counts of faults and pass flags that some of them lack.
  std::vector<std::size_t> optional = {};
};

/// Fixed thresholds that stand in for the statistics, for `result diagnosis`.
struct LearnedRules {
  std::vector<KeyRules> keys;
  /// The group's failed nodes that these rules do not flag, such as those that only their own verdict failed.
  std::vector<std::string> missed;
};

/// They leave room above every node of the group that did not fail, and flag those that did.
LearnedRules learn_rules(const results::Fleet& fleet, const Outliers& outliers, const PeerGroup& group);

}  // namespace gpuvet::judge
