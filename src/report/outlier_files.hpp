#pragma once

#include <string>

#include "judge/outliers/learned_rules.hpp"

namespace gpuvet::report {

// The files of `result diagnosis`, in SuperBench's formats.

/// The group's centre for each speed.
std::string baseline_text(const results::Fleet& fleet, const judge::PeerGroup& group);
std::string rules_text(const results::Fleet& fleet, const judge::Outliers& outliers,
                       const judge::LearnedRules& learned);

}  // namespace gpuvet::report
