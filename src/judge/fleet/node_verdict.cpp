#include "judge/fleet/node_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "judge/check.hpp"
#include "judge/jobs.hpp"
#include "judge/subject.hpp"
#include "judge/suites/suite_verdict.hpp"

namespace gpuvet::judge {
namespace {

using results::Absence;

struct AbsenceText {
  const char* message;
  const char* action;
};

/// By Absence::Kind.
constexpr std::array<AbsenceText, 9> absence_texts{{
    {"It could not be reached.", "Check its name, that it is up, and that it takes connections."},
    {"Its host key is unknown, or has changed.", "Verify the key, and put it in your known_hosts."},
    {"It refused the login.", "Check the user's name, and the key or password."},
    {"It refused sudo.", "Give the user sudo there, or do without --become."},
    {"Its disk is full.", "Make room there, and run it again."},
    {"gpuvet could not be put there, or does not run there.", "Remove the cause, and try it with `gpuvet deploy`."},
    {"Its container did not start.", "Check the image, and Docker or podman there."},
    {"It was lost during the run.", "Look at its console and kernel log: it may have crashed under the load."},
    {"The run was interrupted.", "Run it again."},
}};

Finding absence_finding(const Absence& absence) {
  const AbsenceText& text = absence_texts.at(static_cast<std::size_t>(absence.kind));
  return {.status = Status::error,
          .code = std::string(to_string(absence.kind)),
          .check = "node",
          .message = text.message,
          .cause = absence.cause.empty() || absence.cause.ends_with('.') ? absence.cause : absence.cause + '.',
          .action = text.action,
          .subject = "node"};
}

/// Whether it says no more than that the node had gone.
bool follows_from_absence(const Finding& finding) {
  return finding.code == "not-run" || finding.code == "interrupted" || finding.follows_from_interruption;
}

/// Heat, and a disagreement among its own GPUs, are the node's own whoever it worked with.
void add_from_teams(const results::NodeResults& joined, std::vector<Finding>& findings) {
  std::set<std::pair<std::string, std::string>> told;
  for (const Finding& finding : findings) told.emplace(finding.code, finding.device);
  for (Finding& finding : judge_run(results::with_disagreements(joined)).findings) {
    const bool is_own = finding.status == Status::warn || finding.code == "gpus-disagree";
    if (is_own && told.emplace(finding.code, finding.device).second) findings.push_back(std::move(finding));
  }
  std::map<std::string, bool> went_well;
  for (const results::JobResult& result : joined.jobs) {
    went_well.try_emplace(result.job.key, true).first->second &= result.return_code() == 0;
  }
  for (const auto& [key, is_whole] : went_well) {
    if (!is_whole) continue;
    findings.push_back(finding_about(joined.inventory, "", Status::pass, "completed", key));
    findings.back().message = key + " ran to its end, with other nodes.";
  }
}

}  // namespace

std::vector<Finding> judge_node(const results::NodeRun& node) {
  const results::RunRecord& record = node.run.record;
  const results::NodeResults& all = node.run.node;
  results::NodeResults own{.inventory = all.inventory, .jobs = {}, .health = all.health};
  results::NodeResults joined{.inventory = all.inventory, .jobs = {}};
  for (const results::JobResult& result : all.jobs) (result.job.team ? joined : own).jobs.push_back(result);

  const bool was_cut_short = node.absence || record.state != results::RunState::complete;
  std::vector<Finding> findings;
  if (node.was_surveyed) {
    const results::ComparedResults compared = results::with_disagreements(std::move(own));
    findings = record.command == "check"
                   ? judge_check(check_setup_from_json(record.options), compared, was_cut_short).findings
                   : judge_run(compared).findings;
    add_from_teams(joined, findings);
    if (record.command != "check") add_gaps(findings, record, all);
  }
  if (was_cut_short) {
    const bool has_work_left = std::erase_if(findings, follows_from_absence) > 0 || all.jobs.empty() ||
                               !std::ranges::all_of(joined.jobs, &results::JobResult::finished);
    if (node.absence || has_work_left) {
      findings.push_back(absence_finding(node.absence.value_or(Absence{Absence::Kind::interrupted})));
    }
  }
  for (Finding& finding : findings) finding.node = record.node;
  return findings;
}

}  // namespace gpuvet::judge
