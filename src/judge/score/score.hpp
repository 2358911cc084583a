#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"

/// milabench's report, from its run folders and from ours.
namespace gpuvet::score {

/// `classic` is that of milabench v0.0.10, and `current` that of v1.0.0 and later.
enum class Formula { classic, current };

/// One benchmark. What has no value is empty, and never NaN.
struct Row {
  std::string name;
  /// Processes that failed, of `n`.
  int fail = 0;
  int n = 0;
  /// The trimmed mean of all processes' rates.
  std::optional<double> perf = {};
  /// Fractions of `perf`: 0.043 is shown as 4.3%.
  std::optional<double> sem_ratio = {};
  std::optional<double> std_ratio = {};
  std::optional<double> peak_memory_mib = {};
  std::optional<double> score = {};
  double weight = 0;
  /// Which of our figures is the rate; empty for milabench's own folders.
  std::string metric = {};
  std::string unit = {};
  std::optional<double> rate_median = {};
  std::optional<double> median_watt = {};
  /// The GPUs that one process, with its partners on other machines, uses.
  std::optional<int> ngpu = {};
  /// The terms of `score`, by device.
  std::map<std::string, double> per_gpu_mean = {};
  /// For each process that failed: "<place>: <cause>".
  std::vector<std::string> failures = {};
};

struct Skipped {
  std::string name;
  std::string reason;
  /// It counts in the Score, as a benchmark with no rate, only if this is above zero.
  double weight = 0;
  /// What our own run recorded for it, unless a config makes that count.
  double uncounted_weight = 0;
};

struct Table {
  Formula formula = Formula::classic;
  /// By name.
  std::vector<Row> rows = {};
  std::vector<Skipped> skipped = {};
  /// None if no benchmark has a weight.
  std::optional<double> score = {};
  /// What it would be with the uncounted weights of the skipped benchmarks. None if there are none.
  std::optional<double> score_counting_skipped = {};
  /// Whether the rows are of our versions of milabench's workloads, whose method is not milabench's.
  bool has_own_workloads = false;
  /// "gpuvet", "milabench" or "both".
  std::string measured_by = {};
  /// From 0 to 1; none if no process ran.
  std::optional<double> failure_rate = {};
  /// Input that cannot be trusted, each as "file:line: cause". With any, the table has not passed.
  std::vector<std::string> problems = {};
  /// What a reader should know, which changes no verdict.
  std::vector<std::string> notes = {};
};

/// The table of a run folder, milabench's or ours, or of a folder of those. None if nothing there has a score: no
/// milabench data, and no job of ours with a weight or one of milabench's rates. It does not throw for bad input.
std::optional<Table> table_for(const fs::path& path, Formula formula = Formula::classic);

/// The document of `result score --json`.
Json to_json(const Table& table);

}  // namespace gpuvet::score
