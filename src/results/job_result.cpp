#include "results/job_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "protocol/usage_metrics.hpp"

namespace gpuvet::results {
namespace {

void take(JobResult& result, const Figure& figure) {
  if (figure.run < run_count(result.job)) {
    result.figures.push_back(figure);
    return;
  }
  result.problems.push_back({return_code::invalid_result, fmt::format("{} belongs to run {}, which was not asked for",
                                                                      printable(figure.metric), figure.run)});
}
/// A planned restart stops gpuvet in good order, and then the attempt before this one is not seen here.
void take(JobResult& result, const Launched& launched) {
  const std::string earlier_boot = result.launched ? result.launched->boot_id : "";
  if (!earlier_boot.empty() && !launched.boot_id.empty() && earlier_boot != launched.boot_id) {
    result.problems.push_back({return_code::exception,
                               "an earlier attempt broke off and the machine has restarted since, so it may have "
                               "crashed or lost power under this load"});
  }
  result.launched = launched;
}
void take(JobResult& result, const Ready& ready) { result.ready = ready; }
void take(JobResult& result, const Closed& closed) { result.closed = closed; }
void take(JobResult& result, const Mismatch& mismatch) { result.mismatches.push_back(mismatch); }
void take(JobResult& result, const Answer& answer) { result.answers.push_back(answer); }
void take(JobResult& result, const Problem& problem) { result.problems.push_back(problem); }
void take(JobResult& result, const Note& note) { result.notes.push_back(note.message); }
void take(JobResult& /*result*/, const auto& /*event*/) {}

void note_repeats(JobResult& result) {
  std::set<std::pair<std::string_view, int>> seen;
  std::set<std::string_view> repeated;
  for (const Figure& figure : result.figures) {
    if (!seen.emplace(figure.metric, figure.run).second && repeated.insert(figure.metric).second) {
      result.notes.push_back(printable(figure.metric) + " was reported more than once in a run; the last value stands");
    }
  }
}

/// A clean exit proves nothing if no work was reported, and an idle GPU uses memory and energy too.
void require_figures(JobResult& result) {
  const bool ended_well = result.closed && result.closed->ending == Ending::exited;
  if (!ended_well || !result.problems.empty() || !result.mismatches.empty()) return;
  std::set<int> runs;
  for (const Figure& figure : result.figures) {
    if (!usage_metric::is_one(figure.metric)) runs.insert(figure.run);
  }
  if (runs.empty()) {
    if (may_be_silent(result.job)) return;
    result.problems.push_back({return_code::invalid_result, "it ended without reporting any figure"});
  } else if (std::cmp_less(runs.size(), run_count(result.job))) {
    result.problems.push_back({return_code::invalid_result,
                               fmt::format("it reported {} of the {} runs asked", runs.size(), run_count(result.job))});
  }
}

}  // namespace

std::int64_t run_count(const PlannedJob& job) {
  const auto found = job.parameters.find("run_count");
  return found != job.parameters.end() && found->is_number_integer() ? integer_named<std::int64_t>("run_count", *found)
                                                                     : 1;
}

bool is_percentile(const Figure& figure, const PlannedJob& job) {
  constexpr std::array ends{"_50", "_90", "_95", "_99", "_99.9"};
  return job.benchmark.starts_with("pytorch-") &&
         std::ranges::any_of(ends, [&](const char* end) { return figure.metric.ends_with(end); });
}

bool is_model_rate(const Figure& figure) {
  const auto has = [&](const char* part) { return figure.metric.find(part) != std::string::npos; };
  return (figure.unit == "samples/s" || figure.unit == "tokens/s") && !has("_total_") && !has("_epoch");
}

bool is_of_all_ranks(const Figure& figure) { return figure.metric.ends_with("_data_throughput"); }

bool may_be_silent(const PlannedJob& job) { return job.world_rank.value_or(0) > 0; }

bool JobResult::finished() const { return closed && closed->ending != Ending::interrupted; }

int JobResult::return_code() const {
  const auto nonzero = [](int code) { return code != return_code::success ? code : return_code::exception; };
  if (!closed || closed->ending == Ending::interrupted) return return_code::interrupted;
  if (closed->ending != Ending::exited) return nonzero(closed->return_code);
  if (!mismatches.empty()) return return_code::invalid_result;
  return problems.empty() ? return_code::success : nonzero(problems.front().return_code);
}

const Figure* JobResult::find_figure(std::string_view metric) const {
  const auto found = std::find_if(figures.rbegin(), figures.rend(),
                                  [&](const Figure& figure) { return figure.run == 0 && figure.metric == metric; });
  return found == figures.rend() ? nullptr : &*found;
}

std::vector<Event> lasting_events(const JobResult& attempt) {
  std::vector<Event> events(attempt.mismatches.begin(), attempt.mismatches.end());
  events.insert(events.end(), attempt.answers.begin(), attempt.answers.end());
  if (attempt.launched && !attempt.closed) events.emplace_back(*attempt.launched);
  // Whatever else befell it may have been the doing of a node that was lost.
  if (attempt.job.team) return events;
  std::ranges::copy_if(attempt.problems, std::back_inserter(events),
                       [](const Problem& problem) { return problem.return_code != return_code::interrupted; });
  // A rank that had failed is run again with those that were interrupted beside it.
  if (attempt.finished() && attempt.closed->ending != Ending::exited) {
    events.emplace_back(Problem{attempt.closed->return_code, "in an earlier attempt, " + attempt.closed->message});
  }
  return events;
}

JobResult collect(PlannedJob job, const std::vector<Event>& events) {
  JobResult result{.job = std::move(job)};
  for (const Event& event : events) std::visit([&](const auto& value) { take(result, value); }, event);
  note_repeats(result);
  require_figures(result);
  return result;
}

}  // namespace gpuvet::results
