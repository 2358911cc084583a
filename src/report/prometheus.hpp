#pragma once

#include <string>
#include <vector>

#include "judge/verdict.hpp"

namespace gpuvet::report {

struct DatedVerdict {
  /// "check" or "node health".
  std::string command;
  /// Seconds since 1970.
  double time = 0;
  judge::Verdict verdict;
};

/// In Prometheus's text format, with the names of docs/schedulers.md. Samples carry no time stamp of their own, since
/// node_exporter's textfile collector refuses those. Each command must come once.
std::string verdict_metrics(const std::vector<DatedVerdict>& verdicts);

}  // namespace gpuvet::report
