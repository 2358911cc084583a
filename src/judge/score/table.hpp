#pragma once

#include <array>
#include <string_view>

#include "base/error.hpp"
#include "judge/score/process.hpp"
#include "judge/score/weights.hpp"
#include "results/run_record.hpp"

namespace gpuvet::score {

inline constexpr std::array<std::string_view, 2> formula_names{"classic", "current"};

/// milabench's.
inline constexpr double max_failure_rate = 0.01;

// Every form of a table that has our own workloads says these.
inline constexpr std::string_view not_milabenchs_score =
    "This Score is gpuvet's. Compare it only with gpuvet's, as its method differs from milabench's";
inline constexpr std::array<std::string_view, 3> method_differences{
    "the data is synthetic and already on the GPU, so no loader, disk or host copy is timed",
    "the engine is C++ with CUDA graphs and fused kernels, and not PyTorch in Python",
    "steps are timed until the rate is steady, and not for 30 or 60 seconds"};

/// With `weights`, a benchmark that they name and that did not run is listed as skipped, and lowers the Score.
/// Throws InputError if it would pool our own workloads with figures of another method.
Table make_table(Gathered gathered, Formula formula, const Weights& weights = {});

/// Of one of our runs, by `record` and not by the folder's run.json. None if its suite has no weight, or no job was
/// planned. It does not throw for bad input.
std::optional<Table> table_of_run(const results::RunRecord& record, const fs::path& root);

ExitCode outcome_of(const Table& table);
/// "pass", "fail" or "incomplete".
std::string_view verdict_of(const Table& table);

}  // namespace gpuvet::score
