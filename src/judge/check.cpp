#include "judge/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "judge/figure_finding.hpp"
#include "judge/gpu_notices.hpp"
#include "judge/jobs.hpp"
#include "judge/presence.hpp"
#include "judge/subject.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge {
namespace {

using results::JobResult;

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

/// Whether a job that was stopped for time had been given too little of it, as opposed to hanging on a GPU.
bool only_lacked_time(const CheckTest& test, const JobResult& result, const Closed& closed) {
  if (test.scope == Scope::host) return true;
  if (!test.slow_to_start) return false;
  return !result.ready || (result.ready->time && Seconds(closed.time - *result.ready->time) < test.work * 1.5);
}

/// Why a test that a GPU can pass without had nothing to measure here; none if it ran, or went wrong.
std::optional<std::string> excuse(const CheckTest& test, const JobResult& result) {
  if (test.essential || result.job.key != test.key || !result.closed || !result.mismatches.empty()) return std::nullopt;
  if (result.closed->ending == Ending::timed_out && only_lacked_time(test, result, *result.closed)) {
    return "The budget ran out first.";
  }
  const auto is_absence = [](const Problem& problem) {
    return problem.return_code == return_code::no_supported_precision ||
           problem.return_code == return_code::binary_missing ||
           problem.return_code == return_code::unsupported_architecture;
  };
  if (result.closed->ending == Ending::exited && !result.problems.empty() &&
      std::ranges::all_of(result.problems, is_absence)) {
    return result.problems.front().message;
  }
  return std::nullopt;
}

Finding not_run(const machine::Inventory& inventory, const CheckTest& test, const std::string& uuid,
                std::string cause) {
  Finding finding = finding_about(inventory, uuid, test.essential ? Status::error : Status::unchecked,
                                  test.essential ? "not-measured" : "left-out", test.key);
  finding.message = test.key + (test.essential ? " did not run, and no GPU passes without it." : " was left out.");
  finding.cause = std::move(cause);
  if (test.essential) finding.action = "Remove the cause, and check again.";
  return finding;
}

std::string why_unplanned(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node,
                          const std::string& uuid) {
  if (const auto found = setup.unavailable.find(test.benchmark()); found != setup.unavailable.end())
    return found->second;
  for (const auto& result : node.jobs) {
    if (!result.closed) continue;
    if (result.closed->ending == Ending::interrupted) return "The check was interrupted.";
    if (result.closed->ending == Ending::timed_out && !uuid.empty() && result.job.device == uuid) {
      return fmt::format("{} had already run out of time on this GPU.", result.job.key);
    }
  }
  return fmt::format("The budget of {:g} s had no room for it.", setup.budget.count());
}

/// A test's findings: its faults, its figures, and each part that it says nothing about.
std::vector<Finding> judge_test(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node) {
  std::vector<Finding> findings;
  for (const auto& result : node.jobs) {
    if (result.job.key != test.key && result.job.key != test.key_again()) continue;
    if (const auto reason = excuse(test, result)) {
      findings.push_back(not_run(node.inventory, test, result.job.device, *reason));
    } else {
      append(findings, job_faults(node.inventory, result));
    }
  }
  const std::vector<Finding> faults = findings;
  const auto assessments = assess(test, setup, node);
  for (const auto& assessment : assessments) findings.push_back(figure_finding(node.inventory, test, assessment));

  for (const auto& uuid : subjects_of(test, node.inventory)) {
    const bool shares_one_job = test.scope == Scope::all_gpus;
    if (std::ranges::any_of(faults, [&](const Finding& fault) { return shares_one_job || fault.device == uuid; }))
      continue;
    const auto measured = std::ranges::count_if(
        assessments, [&](const Assessment& one) { return (one.gpu != nullptr ? one.gpu->uuid : "") == uuid; });
    if (test.essential ? measured == std::ssize(test.gauges) : measured > 0) continue;
    const bool ran = std::ranges::any_of(node.jobs, [&](const JobResult& result) {
      return result.job.key == test.key && (shares_one_job || result.job.device == uuid);
    });
    findings.push_back(
        not_run(node.inventory, test, uuid,
                ran ? "Its worker did not report the figures." : why_unplanned(setup, test, node, uuid)));
  }
  return findings;
}

}  // namespace

Verdict judge_check(const CheckSetup& setup, const results::NodeResults& node) {
  Verdict verdict{.findings = presence_findings(node.inventory, setup.expect_gpus)};
  for (const auto& test : check_tests()) append(verdict.findings, judge_test(setup, test, node));
  for (const auto& gpu : node.inventory.gpus) append(verdict.findings, gpu_notices(setup, node, gpu, verdict.findings));
  return verdict;
}

}  // namespace gpuvet::judge
