#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "results/node_details.hpp"

namespace gpuvet::compare {

/// What a worker said of a figure, which its name in the summary does not.
struct Declared {
  /// Without the key, the run and the rank.
  std::string metric;
  std::string unit;
  Better better = Better::neither;
  /// It is the time of a `command` that reports figures of its own, or a percentile, which strays more than its mean.
  bool is_incidental = false;
  /// Every unit that a run or a node of the side gave it.
  std::set<std::string> all_units = {};
};

/// Half of a figure's 95% interval.
struct Margin {
  /// Of the value.
  double share = 0;
  /// The figure has none, and this is the widest of its job's. That fits a speed, and not a temperature.
  bool is_borrowed = false;
};

/// One run of one node.
struct Visit {
  /// Its settings also have the libraries and the parameters, as "<key> --<name>".
  results::NodeDetails details = {};
  /// By full name.
  std::unordered_map<std::string, Margin> margins = {};
};

/// OLD or NEW.
struct Side {
  std::string name;
  /// A node may have a row for each of several runs, and that is not among the problems.
  results::Fleet fleet = {};
  /// One for each row.
  std::vector<Visit> visits = {};
  /// By full name.
  std::map<std::string, Declared> declared = {};
  /// These two give their rates the same names, by different methods.
  bool is_milabenchs = false;
  bool has_own_workloads = false;
};

/// Whatever results::read_fleet takes, or milabench's run folders. Throws InputError.
Side read_side(const fs::path& path);

}  // namespace gpuvet::compare
