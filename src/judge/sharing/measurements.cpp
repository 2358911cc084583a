#include "judge/sharing/measurements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "judge/sharing/layouts.hpp"

namespace gpuvet::sharing {
namespace {

using results::JobResult;

std::string failure_of(const JobResult& rank) {
  if (!rank.mismatches.empty()) return "it got wrong answers";
  if (!rank.launched && !rank.closed) return "it did not run";
  if (!rank.finished()) return "it was interrupted";
  if (rank.closed->ending == Ending::exited) return rank.problems.front().message;
  return rank.closed->message.empty() ? fmt::format("it ended as {}", to_string(rank.closed->ending))
                                      : rank.closed->message;
}

/// A rank that was only stopped for another's sake says least.
const JobResult* failed_rank(const std::vector<const JobResult*>& ranks) {
  const JobResult* failed = nullptr;
  for (const JobResult* rank : ranks) {
    if (rank->return_code() == 0) continue;
    if (failed == nullptr || (failed->closed && failed->closed->ending == Ending::aborted)) failed = rank;
  }
  return failed;
}

std::vector<Measurement> points_of(const SweepJob& job, const std::vector<const JobResult*>& ranks, bool repeats) {
  std::map<Point, Measurement> by_point;
  for (const JobResult* rank : ranks) {
    for (const Figure& figure : rank->figures) {
      const auto metric = read_metric_name(figure.metric);
      if (!metric || figure.run != 0) continue;
      Measurement& one = by_point.try_emplace(metric->point, job, metric->point).first->second;
      one.is_second_run = repeats && !one.is_search();
      one.figures[metric->quantity] = figure.value;
      if (metric->quantity == quantity::latency) one.latencies = figure.samples;
    }
  }
  std::vector<Measurement> points;
  points.reserve(by_point.size());
  for (auto& [point, one] : by_point) points.push_back(std::move(one));
  return points;
}

/// A stall can only lower what a search finds, and the winner is run again anyway.
void set_worse_searches_aside(std::vector<Measurement>& points) {
  const auto merit = [](const Measurement& one) {
    return one.meets_target() ? one[quantity::goodput].value_or(0) : -one[quantity::slo_latency].value_or(HUGE_VAL);
  };
  for (Measurement& again : points) {
    if (!again.is_search() || again.job.confirms.empty()) continue;
    for (Measurement& first : points) {
      if (first.job.key != again.job.confirms || first.job.layout != again.job.layout || first.point != again.point) {
        continue;
      }
      first.is_searched_twice = again.is_searched_twice = true;
      (merit(again) > merit(first) ? first : again).is_set_aside = true;
    }
  }
}

void put_in_order(std::vector<Measurement>& list, const results::SweepRecord& record) {
  std::map<std::string, std::ptrdiff_t> first_of_kind;
  for (const SweepJob& job : record.jobs) {
    const Case kind{job.gpu, job.model, job.workload};
    first_of_kind[job.key] =
        std::ranges::find_if(record.jobs, [&](const SweepJob& other) { return kind.is_of(other); }) -
        record.jobs.begin();
  }
  const auto place = [&](const Measurement& one) {
    return std::tie(first_of_kind.at(one.job.key), one.point.seq_len, one.job.layout, one.point.batch_size,
                    one.is_second_run);
  };
  std::ranges::stable_sort(list, [&](const Measurement& a, const Measurement& b) { return place(a) < place(b); });
}

}  // namespace

std::optional<double> Measurement::operator[](std::string_view quantity) const {
  const auto found = figures.find(quantity);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Measurement::slowdown() const {
  const auto alone = (*this)[quantity::p99_alone];
  const auto beside = (*this)[quantity::p99_beside];
  return alone > 0 && beside ? std::optional(*beside / *alone) : std::nullopt;
}

std::optional<double> Measurement::requests_each() const {
  const auto requests = (*this)[quantity::requests];
  if (!requests) return std::nullopt;
  const int neighbours = job.purpose == SweepPurpose::interference ? 1 : 0;
  return *requests / std::max(job.layout.tenants - neighbours, 1);
}

bool Measurement::has_too_few_requests(double percentile) const {
  const auto requests = requests_each();
  return requests && *requests < requests_needed(percentile);
}

std::vector<Case> Measurements::cases() const {
  std::vector<Case> found;
  for (const Measurement& one : points) {
    if (one.is_comparable() && (found.empty() || found.back() != one.subject())) found.push_back(one.subject());
  }
  return found;
}

Measurements read_measurements(const results::SweepRecord& record, const results::ComparedResults& node) {
  std::map<std::string, std::vector<const JobResult*>> ranks_of;
  for (const JobResult& result : node.jobs) ranks_of[result.job.key].push_back(&result);

  Measurements all;
  std::set<std::string> told;
  for (const SweepJob& job : record.jobs) {
    const std::vector<const JobResult*>& ranks = ranks_of[job.key];
    if (const JobResult* failed = failed_rank(ranks)) {
      all.discarded.push_back({job, job.voided.empty() ? failure_of(*failed) : job.voided, true});
    } else if (!job.voided.empty()) {
      all.discarded.push_back({job, job.voided});
    } else if (auto points = points_of(job, ranks, repeats_its_job(record, job)); points.empty()) {
      all.discarded.push_back({job, ranks.empty() ? "it did not run" : "it reported no point"});
    } else {
      auto& list = job.purpose == SweepPurpose::interference ? all.interference : all.points;
      std::ranges::move(points, std::back_inserter(list));
      for (const std::string& note : ranks.front()->notes) {
        if (told.insert(note).second) all.notes.push_back(fmt::format("{}, {}: {}", job.model, layout_name(job), note));
      }
    }
  }
  set_worse_searches_aside(all.points);
  put_in_order(all.points, record);
  put_in_order(all.interference, record);
  return all;
}

bool repeats_its_job(const results::SweepRecord& record, const SweepJob& job) {
  const auto first = std::ranges::find(record.jobs, job.confirms, &SweepJob::key);
  return job.purpose == SweepPurpose::confirmation && first != record.jobs.end() && first->layout == job.layout;
}

const PlannedJob* planned_job(const results::NodeResults& node, const std::string& key) {
  const auto found = std::ranges::find_if(node.jobs, [&](const JobResult& result) { return result.job.key == key; });
  return found == node.jobs.end() ? nullptr : &found->job;
}

}  // namespace gpuvet::sharing
