#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/score/score.hpp"
#include "results/milabench.hpp"

namespace gpuvet::score {

enum class Source {
  milabench,
  own_workload,  ///< Our version of one of milabench's.
  own_other,
};

/// What the score needs of one process, whichever tool ran it.
struct Process {
  std::string benchmark;
  Source source = Source::milabench;
  double weight = 0;
  /// By device; under the empty name for a process that is not tied to one.
  std::map<std::string, std::vector<double>> rates = {};
  std::map<std::string, results::BusySamples> gpus = {};
  /// Where it was measured, and need not be made from samples.
  std::optional<double> peak_memory_mib = {};
  std::optional<int> ngpu = {};
  std::string metric = {};
  std::string unit = {};
  /// "<place>: <cause>"; empty for a success.
  std::string failure = {};
};

inline bool is_milabenchs(const Process& process) { return process.source == Source::milabench; }

/// All that was read.
struct Gathered {
  std::vector<Process> processes = {};
  /// Rows that were given ready made, by a table.
  std::vector<Row> rows = {};
  std::vector<Skipped> skipped = {};
  std::vector<std::string> problems = {};
  std::vector<std::string> notes = {};
};

}  // namespace gpuvet::score
