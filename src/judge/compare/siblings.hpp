#pragma once

#include "judge/compare/shift.hpp"

namespace gpuvet::compare {

/// One metric's shifts, alone and pooled.
struct Measured {
  const Series* series = nullptr;
  std::vector<Shift> shifts;
  Shift all;
  double allowance = 0;
  /// The noise of one of its shifts, as its siblings show it.
  std::optional<Noise> siblings = {};
  /// It is part of a loss that the siblings share, whose noise they cannot show.
  bool shares_loss = false;
};

/// Whether its own readings show its noise well enough to tell a real change.
bool is_telling(const Measured& metric);

/// For the metrics of one benchmark: fills in `siblings` and `shares_loss` of the speeds that have too few readings of
/// their own, where there are enough of those. They are siblings within a key, or across the keys that have too few.
void consult_siblings(std::span<Measured> metrics);

}  // namespace gpuvet::compare
