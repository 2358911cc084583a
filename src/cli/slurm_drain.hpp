#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"
#include "judge/verdict.hpp"
#include "report/drain_reason.hpp"

namespace gpuvet::cli {

struct DrainSetup {
  std::optional<std::string> node;
  report::DrainPolicy policy;
  Seconds limit{};
};

enum class DrainAction { none, drained, resumed, error };

struct DrainResult {
  DrainAction action = DrainAction::none;
  /// What was done or left, and why. Empty if a sound node is in service.
  std::string message = {};
  std::optional<int> signal = {};
};

/// Drains or resumes this node as the verdict of `command` warrants. Trouble with Slurm is in the result.
DrainResult act_on_slurm(const DrainSetup& setup, const judge::Verdict& verdict, const std::string& command);

Json to_json(const DrainResult& result);

}  // namespace gpuvet::cli
