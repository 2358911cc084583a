#pragma once

#include <map>
#include <string>

#include "results/load.hpp"

namespace gpuvet::compare {

/// As results::NodeDetails names them. What a benchmark was given is "<key> --<parameter>", "<key> $<variable>",
/// "<key> prefix" or "<key> processes".
using Settings = std::map<std::string, std::string>;

/// The release, firmware, libraries and parameters of one of our runs.
void add_own_settings(const results::Run& run, Settings& settings);

/// Reads each run's sb.config.yaml once, however many nodes it has.
class SuperBenchConfigs {
 public:
  /// Adds nothing if the run has none. Throws InputError, for one node of the run.
  void add_settings(const fs::path& run, Settings& settings);

 private:
  std::map<fs::path, Settings> by_run_;
};

}  // namespace gpuvet::compare
