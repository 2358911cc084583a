#pragma once

#include "judge/compare/comparison.hpp"
#include "judge/compare/side.hpp"

namespace gpuvet::compare {

struct Policy {
  /// The gate: a loss beyond this fails, as does what is gone or newly fails. 0.03 for 3%.
  std::optional<double> limit = {};
  /// How much runs differ beyond their own intervals, as one run's standard deviation. None for the usual.
  std::optional<double> allowance = {};
  /// A POSIX extended regular expression, for the whole of "<key>/<metric>" or of a key.
  std::optional<std::string> ignored = {};
  std::vector<BenchmarkSpec> catalogue = {};
};

/// Throws InputError for a bad pattern.
Comparison compare(const Side& before, const Side& after, const Policy& policy);

}  // namespace gpuvet::compare
