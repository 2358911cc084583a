#include "judge/jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "judge/causes.hpp"
#include "judge/presence.hpp"
#include "judge/subject.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge {
namespace {

using results::JobResult;

/// "mem-bw", or "mem-bw (rank 3)" among several.
std::string job_name(const PlannedJob& job) {
  return job.proc_num > 1 && job.device.empty() ? fmt::format("{} (rank {})", job.key, job.rank) : job.key;
}

/// A job that chose its GPU through a prefix is known by its figures.
std::string device_of(const JobResult& result) {
  if (!result.job.device.empty() || result.figures.empty()) return result.job.device;
  return result.figures.back().device;
}

struct EndingText {
  const char* code;
  const char* happened;
  const char* action;
};

EndingText describe(Ending ending) {
  switch (ending) {
    case Ending::timed_out:
      return {"timeout", "did not finish in time",
              "Allow more time. If it hangs again, look for Xid lines in the kernel log."};
    case Ending::garbled:
      return {"worker-garbled", "wrote something that is not an event", "Fix or replace the worker."};
    case Ending::not_started:
      return {"not-started", "could not start", "Supply what is missing, and run it again."};
    case Ending::interrupted:
      return {"interrupted", "was interrupted", "Run it again."};
    case Ending::aborted:
      return {"rank-aborted", "was stopped because another rank failed", "Remove that cause, and run it again."};
    case Ending::crashed:
    case Ending::exited:
      break;
  }
  return {"worker-crashed", "crashed", "Read the job's output.log, and look for Xid lines in the kernel log."};
}

void describe_disagreement(Finding& finding, const machine::Inventory& inventory, const Json& others) {
  std::set<std::string> names;
  for (const Json& other : others) {
    if (other.is_string()) names.insert(subject_name(inventory, other.get<std::string>()));
  }
  const Json work = finding.detail.value("work", Json());
  finding.code = "gpus-disagree";
  finding.message =
      fmt::format("In {}, it got another result than {} from the same work ({}).", finding.check,
                  join({names.begin(), names.end()}, ", "), work.is_string() ? work.get<std::string>() : "");
  if (finding.detail.value("outvoted", Json()) == true) {
    finding.cause = "Most GPUs of this model agree, so this one computed wrongly.";
  } else {
    finding.cause = "One of them at least computed wrongly, and there is no majority to say which.";
    finding.action = "Run the same work on a third GPU of this model, and compare the answers in events.jsonl.";
  }
}

Finding wrong_answer(const machine::Inventory& inventory, const JobResult& result, const Mismatch& mismatch) {
  Finding finding = finding_about(inventory, mismatch.device.empty() ? result.job.device : mismatch.device,
                                  Status::fail, "wrong-answer", result.job.key);
  finding.peer = mismatch.peer;
  finding.value = static_cast<double>(mismatch.count);
  finding.expected = 0;
  finding.detail = mismatch.detail;
  finding.unit = "wrong values";
  finding.message =
      fmt::format("{} got {}: {}", job_name(result.job), counted(mismatch.count, "wrong value"), mismatch.message);
  const auto said = [&](const char* key) {
    return mismatch.detail.is_object() ? mismatch.detail.value(key, Json()) : Json();
  };
  if (said("planted") == true) {
    finding.cause = "The fault was planted on purpose.";
    return finding;
  }
  finding.cause = "The hardware computed, stored or carried data wrongly.";
  finding.action = "Take the part out of service, and send the run folder to its vendor.";
  if (result.job.is_joined() && (result.job.proc_num > 1 || result.job.team)) {
    finding.cause = "Some part computed or carried data wrongly. Joined ranks exchange data, so it may be another's.";
    finding.action = "Keep work off all of them until gpuvet check and gpuvet run burn-in have shown which it is.";
  }
  if (const Json others = said("disagrees_with"); others.is_array()) describe_disagreement(finding, inventory, others);
  if (const Json replay = said("replay"); replay.is_string()) {
    const std::string device = finding.device.empty() ? "" : "CUDA_VISIBLE_DEVICES=" + finding.device + " ";
    finding.action += fmt::format(" To replay it: {}gpuvet benchmark run {} {}", device, result.job.benchmark,
                                  replay.get<std::string>());
  }
  return finding;
}

/// Once for each GPU and cause.
std::vector<Finding> slowdowns(const machine::Inventory& inventory, const JobResult& result) {
  std::vector<Finding> findings;
  std::set<std::pair<std::string, std::string>> told;
  for (const Figure& figure : result.figures) {
    const auto cause = hardware_slowdown(figure.telemetry);
    if (!cause || !told.emplace(figure.device, cause->code).second) continue;
    Finding& finding =
        findings.emplace_back(finding_about(inventory, figure.device, Status::warn, cause->code, result.job.key));
    finding.message = fmt::format("It had to slow down to protect itself during {}.", job_name(result.job));
    finding.cause = cause->cause;
    finding.action = cause->action;
  }
  return findings;
}

}  // namespace

std::vector<Finding> job_faults(const machine::Inventory& inventory, const JobResult& result) {
  std::vector<Finding> findings;
  findings.reserve(result.mismatches.size());
  for (const auto& mismatch : result.mismatches) findings.push_back(wrong_answer(inventory, result, mismatch));

  const auto add_error = [&](const std::string& device, const EndingText& text, const std::string& cause) {
    Finding finding = finding_about(inventory, device, Status::error, text.code, result.job.key);
    finding.message = fmt::format("{} {}.", job_name(result.job), text.happened);
    finding.cause = cause;
    finding.action = text.action;
    findings.push_back(std::move(finding));
  };
  if (!result.launched && !result.closed) {
    add_error(result.job.device, {"not-run", "was planned and did not run", "Run it again."}, "The run ended first.");
  } else if (!result.closed) {
    add_error(device_of(result), describe(Ending::interrupted), "gpuvet was killed while it ran.");
  } else if (result.closed->ending != Ending::exited) {
    add_error(device_of(result), describe(result.closed->ending), result.closed->message);
  }
  for (const auto& problem : result.problems) {
    // A cancelled worker says so, which adds nothing to the reason it was cancelled for.
    if (problem.return_code == return_code::interrupted && !findings.empty()) continue;
    add_error(problem.device.empty() ? result.job.device : problem.device,
              {"job-error", "could not do all its work", "Remove the cause, and run it again."}, problem.message);
  }
  return findings;
}

Verdict judge_run(const results::ComparedResults& node) {
  Verdict verdict;
  if (auto stalled = unfinished_survey(node.inventory)) verdict.findings.push_back(std::move(*stalled));
  if (std::ranges::any_of(node.jobs, [](const JobResult& result) { return result.job.cpu_fallback; })) {
    Finding& finding =
        verdict.findings.emplace_back(finding_about(node.inventory, "", Status::warn, "no-gpu", "inventory"));
    finding.message = "There is no GPU and no GPU driver, so benchmarks meant for a GPU ran on the CPU.";
    finding.action = "If that is what you want, say so with the parameter no_gpu.";
  }
  for (const auto& result : node.jobs) {
    auto findings = job_faults(node.inventory, result);
    if (findings.empty()) {
      Finding& ran = findings.emplace_back(
          finding_about(node.inventory, result.job.device, Status::pass, "completed", result.job.key));
      ran.message = fmt::format("{} ran to its end. Its speed was not judged.", job_name(result.job));
    }
    std::ranges::move(slowdowns(node.inventory, result), std::back_inserter(findings));
    verdict.findings.insert(verdict.findings.end(), findings.begin(), findings.end());
  }
  return verdict;
}

}  // namespace gpuvet::judge
