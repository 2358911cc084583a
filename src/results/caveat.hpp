#pragma once

#include <string>
#include <vector>

#include "results/run_record.hpp"

namespace gpuvet::results {

/// What a run does not show although it was asked for. No job's results tell it, so run.json does.
struct Caveat {
  std::string code;
  /// The suite's key, or "node".
  std::string check;
  /// With ranges.
  std::string hosts;
  /// A sentence.
  std::string message;
  /// Whether the verdict is then no `pass`.
  bool is_warning = false;
};

/// For `options.caveats`.
Json to_json(const std::vector<Caveat>& caveats);
void set_caveats(RunRecord& fleet, const std::vector<Caveat>& caveats);
/// Throws InputError.
std::vector<Caveat> caveats_in(const RunRecord& fleet);

}  // namespace gpuvet::results
