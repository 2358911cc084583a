#include "base/names.hpp"
#include "judge/score/table.hpp"

namespace gpuvet::score {
namespace {

Json row_json(const Row& row, const Table& table) {
  // That is how v0.0.10 says that a run of its own had no samples, and its readers expect it.
  const bool says_minus_one =
      table.formula == Formula::classic && !table.has_own_workloads && row.ngpu && !row.peak_memory_mib;
  return {{"fail", row.fail},
          {"n", row.n},
          {"perf", json_or_null(row.perf)},
          {"sem_ratio", json_or_null(row.sem_ratio)},
          {"std_ratio", json_or_null(row.std_ratio)},
          {"peak_memory", says_minus_one ? Json(-1) : json_or_null(row.peak_memory_mib)},
          {"score", json_or_null(row.score)},
          {"weight", row.weight},
          {"ngpu", json_or_null(row.ngpu)},
          {"median_watt", json_or_null(row.median_watt)},
          {"rate_median", json_or_null(row.rate_median)},
          {"per_gpu_mean", row.per_gpu_mean},
          {"metric", text_or_null(row.metric)},
          {"unit", text_or_null(row.unit)},
          {"failures", row.failures}};
}

}  // namespace

Json to_json(const Table& table) {
  Json benchmarks = Json::object();
  for (const Row& row : table.rows) benchmarks[row.name] = row_json(row, table);
  Json skipped = Json::object();
  for (const Skipped& one : table.skipped) {
    skipped[one.name] = {{"reason", one.reason}, {"weight", one.weight}};
    if (one.uncounted_weight > 0) skipped[one.name]["uncounted_weight"] = one.uncounted_weight;
  }
  Json method = Json::array();
  if (table.has_own_workloads) method = method_differences;
  return {{"score", json_or_null(table.score)},
          {"failure_rate", json_or_null(table.failure_rate)},
          {"verdict", verdict_of(table)},
          {"formula", name_of(table.formula, formula_names)},
          {"benchmarks", std::move(benchmarks)},
          {"skipped", std::move(skipped)},
          {"problems", table.problems},
          {"notes", table.notes},
          {"score_counting_skipped", json_or_null(table.score_counting_skipped)},
          {"measured_by", text_or_null(table.measured_by)},
          {"differences_from_milabench", std::move(method)}};
}

}  // namespace gpuvet::score
