#pragma once

#include <string>
#include <vector>

#include "judge/check.hpp"

namespace gpuvet::judge {

/// From best to worst.
enum class DetectorState { fired, untried, silent };

/// One planted fault on one GPU, and what the check's own judge made of it.
struct Detector {
  /// Stable: "gpu-exact/gemm_fp32".
  std::string name;
  /// What was planted, as people name it.
  std::string fault;
  std::string device;
  std::string subject;
  DetectorState state = DetectorState::untried;
  /// The finding's code if it fired.
  std::string code = {};
  /// The finding's message, or why there is none.
  std::string message = {};
};

/// It says nothing of the machine's health, and so is no Verdict.
struct Drill {
  std::vector<Detector> detectors;
  /// Wrong answers that nobody planted.
  std::vector<Finding> real_faults;

  /// The worst detector's; `untried` if there is none.
  DetectorState state() const;
  ExitCode exit_code() const;
};

std::string_view to_string(DetectorState state);
/// drill.json. It has no key `verdict`.
Json to_json(const Drill& drill);

/// Some of a check's tests, with faults planted. Their keys end in ":drill", so no figure bears a real metric's name.
std::vector<CheckTest> drill_tests(const CheckSetup& setup, const machine::Inventory& inventory);

Drill judge_drill(const CheckSetup& setup, const results::NodeResults& node);

}  // namespace gpuvet::judge
