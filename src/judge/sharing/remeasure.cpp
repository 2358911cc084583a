#include "judge/sharing/remeasure.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "judge/sharing/ranking.hpp"
#include "judge/sharing/stalls.hpp"

namespace gpuvet::sharing {
namespace {

/// For each case. They bound the sweep's time on a machine so noisy that nothing repeats.
constexpr std::ptrdiff_t most_second_searches = 3;
constexpr std::ptrdiff_t most_fillings = 3;
constexpr std::ptrdiff_t most_second_runs = 4;
constexpr std::size_t most_batches_in_filling = 3;
constexpr double longest_measure_time_s = 30;
/// The second run may be slower than the first.
constexpr double spare_requests = 1.25;

double own_measure_time(const results::NodeResults& node, const std::string& key) {
  const PlannedJob* job = planned_job(node, key);
  const bool is_given =
      job != nullptr && job->parameters.contains("measure_time") && job->parameters["measure_time"].is_number();
  return is_given ? job->parameters["measure_time"].get<double>() : 1;
}

/// With the batches that promise most, and the smallest, since neighbours may push the others past the target.
Remeasurement filling(const Ranking& ranking, const Candidate& estimate, double measure_time_s) {
  std::set<std::int64_t> batches;
  std::set<double> rates;
  std::int64_t smallest = estimate.first.point.batch_size;
  for (const Candidate& one : ranking.candidates) {
    if (one.first.job.layout != estimate.first.job.layout) continue;
    if (batches.size() < most_batches_in_filling) batches.insert(one.first.point.batch_size);
    if (one.first.point.rate) rates.insert(*one.first.point.rate);
    smallest = std::min(smallest, one.first.point.batch_size);
  }
  batches.insert(smallest);
  return {.key = estimate.first.job.key,
          .tenants = estimate.layout.tenants,
          .batch_sizes = {batches.begin(), batches.end()},
          .seq_len = ranking.subject.seq_len,
          .rates = {rates.begin(), rates.end()},
          .measure_time_s = measure_time_s};
}

Remeasurement second_run(const Candidate& choice, const Slo& target, double measure_time_s) {
  const Measurement& first = choice.first;
  const double calls_a_second =
      first[quantity::throughput].value_or(0) / static_cast<double>(first.point.batch_size * first.job.layout.tenants);
  const double needed_s = spare_requests * requests_needed(target.percentile) / choice.rate.value_or(calls_a_second);
  return {.key = first.job.key,
          .tenants = first.job.layout.tenants,
          .batch_sizes = {first.point.batch_size},
          .seq_len = first.point.seq_len,
          .rates = choice.rate ? std::vector{*choice.rate} : std::vector<double>{},
          .measure_time_s = std::max(measure_time_s, std::min(std::ceil(needed_s * 10) / 10, longest_measure_time_s))};
}

/// The spoilt points of the first job that has any and was never repeated.
std::optional<Remeasurement> second_search(const Ranking& ranking, const std::vector<const Measurement*>& spoilt,
                                           const results::NodeResults& node) {
  std::optional<Remeasurement> search;
  for (const Measurement* one : spoilt) {
    const SweepJob& job = one->job;
    const auto repeats = [&](const SweepJob& other) { return other.confirms == job.key && other.layout == job.layout; };
    if (!search && std::ranges::none_of(ranking.follow_ups, repeats)) {
      search = Remeasurement{.key = job.key,
                             .tenants = job.layout.tenants,
                             .seq_len = one->point.seq_len,
                             .measure_time_s = own_measure_time(node, job.key)};
    }
    if (search && search->key == job.key) search->batch_sizes.push_back(one->point.batch_size);
  }
  return search;
}

std::optional<Remeasurement> next_for(const Ranking& ranking, const Measurements& measured,
                                      const results::SweepRecord& record, const results::NodeResults& node) {
  std::ptrdiff_t fillings = 0;
  std::ptrdiff_t second_searches = 0;
  std::ptrdiff_t second_runs = 0;
  for (const SweepJob& job : ranking.follow_ups) {
    const auto is_its_search = [&](const Measurement& one) { return one.job.key == job.key && one.is_search(); };
    if (!repeats_its_job(record, job)) {
      ++fillings;
    } else {
      ++(std::ranges::any_of(measured.points, is_its_search) ? second_searches : second_runs);
    }
  }
  if (second_searches < most_second_searches && second_runs < most_second_runs) {
    if (auto search = second_search(ranking, spoilt_searches(ranking.subject, measured, *record.target), node)) {
      return search;
    }
  }
  if (fillings < most_fillings) {
    for (const Candidate* estimate : ranking.promising()) {
      const auto has_tried = [&](const SweepJob& job) { return job.layout == estimate->layout; };
      if (std::ranges::any_of(ranking.follow_ups, has_tried)) continue;
      return filling(ranking, *estimate, own_measure_time(node, estimate->first.job.key));
    }
  }
  const Candidate* choice = ranking.choice();
  if (choice == nullptr || choice->confirmation != Confirmation::not_run || second_runs >= most_second_runs) return {};
  return second_run(*choice, *record.target, own_measure_time(node, choice->first.job.key));
}

}  // namespace

std::vector<Remeasurement> to_measure_again(const results::SweepRecord& record, const results::NodeResults& node) {
  if (!record.target) return {};
  const Measurements measured = read_measurements(record, results::with_disagreements(node));
  std::vector<Remeasurement> wanted;
  for (const Case& subject : measured.cases()) {
    if (auto next = next_for(rank_layouts(subject, measured, record, node), measured, record, node)) {
      wanted.push_back(std::move(*next));
    }
  }
  return wanted;
}

}  // namespace gpuvet::sharing
