#include "judge/suites/suite_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "judge/jobs.hpp"
#include "judge/presence.hpp"
#include "judge/score/own_run.hpp"
#include "judge/subject.hpp"
#include "results/caveat.hpp"
#include "results/scoring.hpp"

namespace gpuvet::judge {
namespace {

bool is_told(const std::vector<Finding>& findings, const Finding& finding) {
  return std::ranges::any_of(findings, [&](const Finding& told) {
    return told.code == finding.code && told.check == finding.check && told.device == finding.device;
  });
}

std::vector<Finding> missing_gpus(const results::RunRecord& record, const machine::Inventory& inventory) {
  if (record.options.contains("expect_gpus")) {
    const bool is_count = record.options.at("expect_gpus").is_number();
    return presence_findings(
        inventory, is_count ? optional_integer<int>(record.options, "expect_gpus", {.least = 0}) : std::nullopt);
  }
  // `proc_num: auto` makes do with the GPUs that are left. With none left, the jobs that need one say so.
  if (record.command != "run" || inventory.gpus.empty()) return {};
  std::vector<Finding> findings = presence_findings(inventory, std::nullopt);
  std::erase_if(findings, [](const Finding& finding) { return finding.status != Status::fail; });
  for (Finding& finding : findings) finding.status = Status::warn;
  return findings;
}

Finding hole_in_score(const machine::Inventory& inventory, const PlannedJob& job) {
  Finding finding = finding_about(inventory, job.device, Status::error, "no-rate", job.key);
  finding.message = job.key + " has a weight and reported no rate above zero, so the Score is not this machine's.";
  finding.action = "Have it write a rate to DATA_FD, or take its weight away.";
  return finding;
}

}  // namespace

void add_gaps(std::vector<Finding>& findings, const results::RunRecord& record, const results::NodeResults& node) {
  std::vector<Finding> gaps = missing_gpus(record, node.inventory);
  for (const PlannedJob* job : score::jobs_without_rate(node)) gaps.push_back(hole_in_score(node.inventory, *job));
  for (Finding& gap : gaps) {
    if (!is_told(findings, gap)) findings.push_back(std::move(gap));
  }
}

void add_omissions(std::vector<Finding>& findings, const results::RunRecord& record) {
  const std::string node = record.is_fleet() ? "" : record.node;
  for (const results::Caveat& caveat : results::caveats_in(record)) {
    findings.push_back({.status = caveat.is_warning ? Status::warn : Status::unchecked,
                        .code = caveat.code,
                        .check = caveat.check,
                        .node = node,
                        .message = caveat.message,
                        .subject = printable(caveat.hosts, 100),
                        .detail = {{"hosts", caveat.hosts}}});
  }
  for (const results::Skip& skip : results::skips_in(record)) {
    Finding finding{.status = Status::unchecked,
                    .code = "not-planned",
                    .check = skip.key,
                    .node = node,
                    .message = fmt::format("{} was skipped: {}.", skip.key, skip.reason),
                    .subject = record.is_fleet() ? "fleet" : "host"};
    if (!is_told(findings, finding)) findings.push_back(std::move(finding));
  }
}

Verdict judge_suite(const results::RunRecord& record, const results::ComparedResults& node) {
  Verdict verdict = judge_run(node);
  add_gaps(verdict.findings, record, node);
  add_omissions(verdict.findings, record);
  return verdict;
}

}  // namespace gpuvet::judge
