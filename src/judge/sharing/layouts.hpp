#pragma once

#include <string>
#include <utility>
#include <vector>

#include "judge/sharing/measurements.hpp"

// How layouts and points are named, and how a layout is set up.
namespace gpuvet::sharing {

/// "GPU 0" or "CPU".
std::string gpu_name(const results::SweepRecord& record, const std::string& uuid);
/// "bert-base serving at length 64 on GPU 0".
std::string case_name(const results::SweepRecord& record, const Case& subject);
/// "undivided", "time slicing x4", "MPS 25% x4", "MIG 1g.10gb x7" or "SM partition like 1g.10gb x7".
std::string layout_name(const SweepLayout& layout);
/// Its layout's. A job file's unlike jobs are "time slicing among unlike jobs", or under `sm`, which runs them in turn,
/// "SM partition like 1g.10gb x1 alone".
std::string layout_name(const SweepJob& job);
/// "batch 8", or in serving "batches up to 8 at 200 requests/s each".
std::string point_name(const Case& subject, const Point& point);
/// "p99".
std::string percentile_name(const Slo& target);

/// The variable, and its value, that hold a client of MPS to so much memory.
std::pair<std::string, std::string> mps_memory_limit(double memory_gib);

struct Setup {
  /// Sentences that lead to the commands, or say that there are none.
  std::string text;
  /// Shell lines, to be run in order.
  std::vector<std::string> commands = {};
  /// What each tenant's process must have.
  std::vector<std::pair<std::string, std::string>> environment = {};

  /// As a shell line; empty if there is none.
  std::string environment_line() const;
};

Setup setup_of(const std::string& gpu, const SweepLayout& layout);

}  // namespace gpuvet::sharing
