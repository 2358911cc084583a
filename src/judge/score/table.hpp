#pragma once

#include <array>
#include <string_view>

#include "base/error.hpp"
#include "judge/score/process.hpp"
#include "judge/score/weights.hpp"

namespace gpuvet::score {

inline constexpr std::array<std::string_view, 2> formula_names{"classic", "current"};

/// milabench's.
inline constexpr double max_failure_rate = 0.01;

/// With `weights`, a benchmark that they name and that did not run is listed as skipped, and lowers the Score.
Table make_table(Gathered gathered, Formula formula, const Weights& weights = {});

ExitCode outcome_of(const Table& table);
/// "pass", "fail" or "incomplete".
std::string_view verdict_of(const Table& table);

}  // namespace gpuvet::score
