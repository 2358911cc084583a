#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/sharing_metrics.hpp"
#include "results/agreement.hpp"
#include "results/sweep_record.hpp"

namespace gpuvet::sharing {

using results::SharingMethod;
using results::SweepJob;
using results::SweepLayout;
using results::SweepPurpose;

/// What layouts are compared for.
struct Case {
  std::string gpu;
  std::string model;
  std::string workload;
  std::optional<std::int64_t> seq_len = {};

  bool is_serving() const { return workload == "serving"; }
  bool is_of(const SweepJob& job) const { return job.gpu == gpu && job.model == model && job.workload == workload; }
  bool operator==(const Case&) const = default;
};

/// One point of a job that counts.
struct Measurement {
  SweepJob job;
  Point point;
  /// Whether its job repeats another in the same layout. One that fills the GPU for an estimate is a first run, and so
  /// is a second search.
  bool is_second_run = false;
  /// Of two searches for one point, the worse is set aside.
  bool is_searched_twice = false;
  bool is_set_aside = false;
  /// By quantity.
  std::map<std::string, double, std::less<>> figures = {};
  /// Evenly spaced quantiles, in ms.
  std::vector<double> latencies = {};

  std::optional<double> operator[](std::string_view quantity) const;
  Case subject() const { return {job.gpu, job.model, job.workload, point.seq_len}; }
  bool fits() const { return (*this)[quantity::fits] != 0; }
  bool meets_target() const { return fits() && (*this)[quantity::slo_met] == 1; }
  /// Whether it is of a job that looks for the highest rate, given a target.
  bool is_search() const { return subject().is_serving() && !point.rate; }
  /// Whether it stands for its layout in curves and comparisons.
  bool is_comparable() const { return !is_second_run && !is_set_aside && job.purpose != SweepPurpose::mixed; }
  /// Of an interference job: the p99 beside the neighbour, over that alone.
  std::optional<double> slowdown() const;
  /// Of each tenant that was measured.
  std::optional<double> requests_each() const;
  bool has_too_few_requests(double percentile) const;
};

/// A job of the record whose figures do not count.
struct Discarded {
  SweepJob job;
  /// A clause.
  std::string reason;
  /// Whether judge::judge_run tells of it.
  bool has_failed = false;
};

struct Measurements {
  /// By GPU, model and workload as the record has them, then by length, layout and point.
  std::vector<Measurement> points = {};
  std::vector<Measurement> interference = {};
  std::vector<Discarded> discarded = {};
  /// What the workers of the jobs that count remarked, each once and after the first layout that it came from.
  std::vector<std::string> notes = {};

  /// Of the comparable points, in their order.
  std::vector<Case> cases() const;
};

Measurements read_measurements(const results::SweepRecord& record, const results::ComparedResults& node);

/// Whether it is a confirmation in the layout of the job that it confirms.
bool repeats_its_job(const results::SweepRecord& record, const SweepJob& job);

/// Null if it was never planned.
const PlannedJob* planned_job(const results::NodeResults& node, const std::string& key);

}  // namespace gpuvet::sharing
