#pragma once

#include <string>
#include <utility>
#include <vector>

#include "results/job_result.hpp"

namespace gpuvet::results {

inline PlannedJob planned(int rank = 0, int runs = 1) {
  return {
      .key = "b", .benchmark = "b", .folder = job_folder("b", rank), .rank = rank, .parameters = {{"run_count", runs}}};
}

inline Figure figure(double value, int run = 0, std::string reduce = {}) {
  return {.metric = "m", .value = value, .run = run, .reduce = std::move(reduce)};
}

/// A job that wrote these events and exited well.
inline JobResult exited(PlannedJob job, std::vector<Event> events) {
  events.emplace_back(Closed{});
  return collect(std::move(job), events);
}

inline JobResult crashed(PlannedJob job) {
  return collect(std::move(job), {Closed{.ending = Ending::crashed, .return_code = 4}});
}

}  // namespace gpuvet::results
