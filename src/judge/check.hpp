#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "judge/check_tests.hpp"
#include "judge/verdict.hpp"
#include "protocol/catalogue.hpp"
#include "results/agreement.hpp"

namespace gpuvet::judge {

/// All that a check's verdict depends on besides its results. It is kept in run.json.
struct CheckSetup {
  Seconds budget{30};
  std::optional<int> expect_gpus = {};
  /// Why a benchmark's worker cannot run on this machine, for each one that cannot.
  std::map<std::string, std::string> unavailable = {};
  /// The sonames that the workers load.
  std::vector<std::string> libraries = {};
  /// The document data/reference.json.
  Json reference = {};
};

Json to_json(const CheckSetup& setup);
/// Throws InputError.
CheckSetup check_setup_from_json(const Json& options);

/// What to run next: a suspect's test again, else the most telling test left that fits in the time, else nothing.
Round next_check_round(const CheckSetup& setup, const std::vector<CheckTest>& tests,
                       const std::vector<BenchmarkSpec>& catalogue, const results::NodeResults& node, Seconds left);

/// A test's findings: its faults, its figures, and each part that it says nothing about.
std::vector<Finding> judge_test(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node,
                                bool interrupted);

/// `interrupted` is whether a signal ended the run, as run.json's state says. One that comes between two jobs leaves no
/// trace in their results.
Verdict judge_check(const CheckSetup& setup, const results::ComparedResults& node, bool interrupted = false);

}  // namespace gpuvet::judge
