#include "judge/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "judge/causes.hpp"
#include "judge/check_network.hpp"
#include "judge/check_timing.hpp"
#include "judge/figure_finding.hpp"
#include "judge/gpu_notices.hpp"
#include "judge/health.hpp"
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

/// Why a job that a GPU can pass without had nothing to measure here; none if it ran, or went wrong.
std::optional<std::string> excuse(const CheckTest& test, const JobResult& result, const results::NodeResults& node) {
  if ((test.essential && result.job.key == test.key) || !result.closed || !result.mismatches.empty()) {
    return std::nullopt;
  }
  const auto is_cancellation = [](const Problem& problem) { return problem.return_code == return_code::interrupted; };
  if (only_lacked_time(test, result, node) && std::ranges::all_of(result.problems, is_cancellation)) {
    return "The time that the budget had for it ran out.";
  }
  const auto is_absence = [](const Problem& problem) {
    return problem.return_code == return_code::no_supported_precision ||
           problem.return_code == return_code::binary_missing ||
           problem.return_code == return_code::unsupported_architecture;
  };
  if (result.closed->ending == Ending::exited && !result.problems.empty() &&
      (std::ranges::all_of(result.problems, is_absence) || is_out_of_reach(result, node))) {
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

Finding not_reported(const machine::Inventory& inventory, const CheckTest& test, const std::string& uuid) {
  if (test.scope == Scope::all_gpus) return not_run(inventory, test, uuid, "It cannot reach every other GPU.");
  Finding finding = finding_about(inventory, uuid, Status::error, "not-measured", test.key);
  finding.message = test.key + " ran, and a figure is missing.";
  finding.cause = "Its worker left the figure out, or gave it as zero or in an unknown unit.";
  finding.action = "Read the job's events.jsonl, and fix or replace the worker.";
  return finding;
}

/// None if only time was lacking.
std::optional<std::string> why_unplanned(const CheckSetup& setup, const CheckTest& test,
                                         const results::NodeResults& node, const std::string& uuid) {
  if (const auto found = setup.unavailable.find(test.benchmark()); found != setup.unavailable.end())
    return found->second;
  const bool has_one_peer = test.shares_one_job() && node.inventory.gpus.size() == 2;
  for (const auto& result : node.jobs) {
    if (!result.closed || result.closed->ending != Ending::timed_out || result.job.device.empty()) continue;
    if (result.job.device == uuid) return fmt::format("{} had already run out of time on this GPU.", result.job.key);
    if (has_one_peer)
      return fmt::format("{} had already run out of time on {} GPU.", result.job.key,
                         uuid.empty() ? "one" : "the other");
  }
  if (const auto users = users_so_far(node, uuid); users && test.needs_gpu_alone) {
    return "It would take memory that another process may need. " + users->cause;
  }
  return std::nullopt;
}

Finding not_planned(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node,
                    const std::string& uuid, bool interrupted) {
  if (auto cause = why_unplanned(setup, test, node, uuid))
    return not_run(node.inventory, test, uuid, std::move(*cause));
  Finding finding =
      not_run(node.inventory, test, uuid,
              interrupted ? "The check was interrupted."
                          : fmt::format("The budget of {:g} s had no room for it.", setup.budget.count()));
  finding.follows_from_interruption = interrupted;
  return finding;
}

Finding cut_short(const machine::Inventory& inventory) {
  Finding finding = finding_about(inventory, "", Status::error, "interrupted", "inventory");
  finding.message = "The check was interrupted.";
  finding.action = "Check again.";
  return finding;
}

/// So that neither the order of the results nor that of CUDA_VISIBLE_DEVICES shows in the verdict.
results::NodeResults in_fixed_order(const results::NodeResults& given) {
  results::NodeResults node = given;
  // A GPU that NVML has not numbered is named by its place, so it keeps that.
  std::ranges::stable_sort(node.inventory.gpus, {},
                           [](const machine::Gpu& gpu) { return std::tuple(gpu.index, gpu.index ? gpu.uuid : ""); });
  const machine::Inventory& inventory = node.inventory;
  std::ranges::stable_sort(node.jobs, {}, [&](const JobResult& result) {
    const auto gpu = std::ranges::find(inventory.gpus, result.job.device, &machine::Gpu::uuid);
    return std::tuple(result.job.key, gpu - inventory.gpus.begin(), part_of(result.job));
  });
  return node;
}

}  // namespace

std::vector<Finding> judge_test(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node,
                                bool interrupted) {
  std::vector<Finding> findings;
  for (const auto& result : node.jobs) {
    if (result.job.key != test.key && result.job.key != test.key_again()) continue;
    const auto reason = excuse(test, result, node);
    for (Finding fault : reason ? std::vector<Finding>{} : job_faults(node.inventory, result)) {
      if (test.scope == Scope::each_adapter) fault.device = fault.subject = part_of(result.job);
      findings.push_back(std::move(fault));
    }
    // A suspect's own finding says that it had no second measurement, and the other GPUs needed none.
    if (reason && result.job.key == test.key) {
      findings.push_back(not_run(node.inventory, test, part_of(result.job), *reason));
    }
  }
  const std::vector<Finding> faults = findings;
  const auto assessments = assess(test, setup, node);
  for (const auto& assessment : assessments) {
    // Workers check their output after they report, so only a job that ended well has shown it to be right.
    if (!assessment.is_judged() && assessment.job->return_code() != 0) continue;
    findings.push_back(figure_finding(node, test, assessment));
  }

  for (const auto& uuid : subjects_in(setup, test, node)) {
    if (std::ranges::any_of(faults,
                            [&](const Finding& fault) { return test.shares_one_job() || fault.device == uuid; }))
      continue;
    const auto measured = std::ranges::count(assessments, uuid, &Assessment::subject);
    if (test.essential ? measured == std::ssize(test.gauges) : measured > 0) continue;
    const bool ran = std::ranges::any_of(
        node.jobs, [&](const JobResult& result) { return result.job.key == test.key && is_given(result.job, uuid); });
    findings.push_back(ran ? not_reported(node.inventory, test, uuid)
                           : not_planned(setup, test, node, uuid, interrupted));
  }
  for (Finding& finding : findings) {
    if (test.shares_one_job() && finding.device.empty()) finding.subject = "all GPUs";
  }
  return findings;
}

Verdict judge_check(const CheckSetup& setup, const results::ComparedResults& node, bool interrupted) {
  const results::NodeResults ordered = in_fixed_order(node);
  Verdict verdict{.findings = presence_findings(ordered.inventory, setup.expect_gpus)};
  for (const auto& test : check_tests()) append(verdict.findings, judge_test(setup, test, ordered, interrupted));
  if (interrupted && std::ranges::count(verdict.findings, "interrupted", &Finding::code) == 0) {
    verdict.findings.push_back(cut_short(ordered.inventory));
  }
  for (const auto& gpu : ordered.inventory.gpus) {
    append(verdict.findings, gpu_notices(setup, ordered, gpu, verdict.findings));
  }
  append(verdict.findings, health_findings(ordered, verdict.findings));
  return verdict;
}

}  // namespace gpuvet::judge
