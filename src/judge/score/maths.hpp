#pragma once

#include <optional>
#include <span>
#include <vector>

#include "judge/score/process.hpp"

namespace gpuvet::score {

struct Trimmed {
  double mean = 0;
  /// Divisor n.
  double deviation = 0;
  double standard_error = 0;
  double median = 0;
  double max = 0;
};

/// Without the lowest and the highest of five or more values. None of no values.
std::optional<Trimmed> trimmed(std::vector<double> values);

/// Of one benchmark's processes, of which there is at least one. Their order plays no part.
Row row_of(std::span<const Process> processes);

struct Term {
  std::optional<double> score;
  double weight = 0;
};

/// The weighted geometric mean. None if the weights add up to zero.
std::optional<double> overall_score(std::span<const Term> terms, Formula formula);

}  // namespace gpuvet::score
