#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/run_record.hpp"

// What run.json keeps for the Score of a suite with weights, beyond the jobs.
namespace gpuvet::results {

/// Whether it is one of our versions of milabench's workloads. Rank 0 reports the `rate` of all joined ranks.
inline bool is_milabench_workload(std::string_view benchmark) { return benchmark.starts_with("milabench-"); }

/// An entry that has a weight, and for which no job was planned.
struct Skip {
  std::string key;
  double weight = 0;
  /// "it needs 2 nodes, and the run has 1"
  std::string reason;
};

/// As `options.skipped` has them. It is there, if only as an empty list, whenever the suite has a weight.
Json to_json(const std::vector<Skip>& skips);

bool is_scored(const RunRecord& record);
/// Throws InputError.
std::vector<Skip> skips_in(const RunRecord& record);

/// What makes the run other than its suite's file: "-C", and the keys that milabench's options changed or left out.
/// Throws InputError.
std::vector<std::string> changes_in(const RunRecord& record);

}  // namespace gpuvet::results
