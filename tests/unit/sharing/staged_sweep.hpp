#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judge/sharing/advice.hpp"
#include "judge/sharing/remeasure.hpp"

namespace gpuvet::sharing {

inline const SweepLayout undivided{};
inline SweepLayout time_sliced(int tenants) { return {SharingMethod::time, {}, tenants}; }
inline SweepLayout mps(int tenants) {
  return {SharingMethod::mps, {.memory_gib = 19.5, .thread_percent = 25, .per_gpu = 4}, tenants};
}
inline SweepLayout halves(SharingMethod method, int tenants = 2) {
  return {method, {.profile = "3g.40gb", .sm_count = 60, .memory_gib = 39.5, .per_gpu = 2}, tenants};
}

/// What a job reports of one point.
struct Staged {
  std::int64_t batch = 1;
  double throughput = 0;
  /// The target is 20. Zero is a point that does not fit.
  double p99 = 0;
  double requests = 10'000;
  std::optional<std::int64_t> seq_len = {};
  std::optional<double> rate = {};
  double refused = 0;
  /// The median, unless the p99 is less.
  double p50 = 5;
};

/// A sweep's record and results, with made-up figures.
struct StagedSweep {
  results::SweepRecord record{.target = Slo{99, 20}, .gpus = {{"GPU-a", "Card", 0}, {"GPU-b", "Card", 1}}};
  results::NodeResults node = {};
  /// Of the jobs that are added next.
  SweepJob next{.model = "resnet50", .workload = "blocking-inference", .gpu = "GPU-a"};

  std::string add(const SweepLayout& layout, const std::vector<Staged>& points, const std::string& confirms = "") {
    SweepJob& job = record.jobs.emplace_back(next);
    job.key = fmt::format("job{}", record.jobs.size());
    job.layout = layout;
    job.confirms = confirms;
    if (!confirms.empty()) job.purpose = SweepPurpose::confirmation;
    results::JobResult& result = node.jobs.emplace_back(results::JobResult{
        .job = {.key = job.key, .benchmark = job.workload}, .launched = Launched{}, .closed = Closed{}});
    for (const Staged& one : points) {
      const auto put = [&](const char* quantity, double value) {
        result.figures.push_back({metric_name("fp32_graph_x1", {one.batch, one.seq_len, one.rate}, quantity), value});
      };
      put(quantity::fits, one.p99 > 0 ? 1 : 0);
      if (one.p99 == 0) continue;
      const bool is_met = one.p99 <= 20 && one.refused == 0;
      put(quantity::throughput, one.throughput);
      put(quantity::latency_p99, one.p99);
      put(quantity::latency_p50, std::min(one.p50, one.p99));
      put(quantity::requests, one.requests);
      if (job.workload == "serving") {
        put(quantity::offered_rate, one.throughput);
        put(quantity::refused, one.refused);
      }
      if (!record.target) continue;
      put(quantity::goodput, is_met ? one.throughput : 0.9 * one.throughput);
      put(quantity::slo_met, is_met ? 1 : 0);
      put(quantity::slo_latency, one.p99);
    }
    return job.key;
  }

  void add_interference(const SweepLayout& layout, double alone, double beside) {
    add(layout, {});
    record.jobs.back().purpose = SweepPurpose::interference;
    node.jobs.back().figures = {{"x2_b8_p99_alone", alone}, {"x2_b8_p99_beside", beside}};
  }

  /// Gives the last job another rank, which crashed.
  void crash() {
    PlannedJob rank = node.jobs.back().job;
    node.jobs.push_back({.job = rank, .launched = Launched{}, .closed = Closed{0, Ending::crashed, 4, "it died"}});
  }

  Advice advice() const { return advise(record, results::with_disagreements(node)); }
  ExitCode exit_code() const { return advice().verdict.exit_code(false); }
  Recommendation made() const { return advice().recommendations.at(0); }
  std::string notes() const { return fmt::format("{}", fmt::join(made().notes, " ")); }
  std::vector<Remeasurement> wanted() const { return to_measure_again(record, node); }
};

}  // namespace gpuvet::sharing
