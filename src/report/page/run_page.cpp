#include "report/page/run_page.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "judge/check.hpp"
#include "judge/suites/suite_verdict.hpp"
#include "report/page/figures.hpp"
#include "report/page/findings.hpp"
#include "report/page/readings.hpp"
#include "report/page/run_tables.hpp"
#include "report/page/score_table.hpp"
#include "report/page/sweep_page.hpp"

namespace gpuvet::page {
namespace {

using judge::Finding;
using judge::Outcome;
using judge::Status;

constexpr std::size_t most_distributions = 48;

std::string summary_of(const results::RunRecord& record, const judge::Verdict& verdict) {
  const bool is_check = record.command == "check";
  const std::string tally = tally_text(verdict);
  const std::string scope = is_check ? "" : " Speeds were not judged.";
  switch (verdict.outcome()) {
    case Outcome::pass:
      return is_check ? "Every part that was checked performs as its hardware should."
                      : "Every job ran to its end, and none found a wrong answer." + scope;
    case Outcome::warn:
      return fmt::format("No part failed, but something needs a look: {}.{}", tally, scope);
    case Outcome::incomplete:
      return fmt::format(
          "This machine has not passed: {}.",
          tally.empty() ? "nothing was checked" : "some of the work could not be done or read (" + tally + ")");
    case Outcome::fail:
      break;
  }
  std::set<std::string, NaturalOrder> parts;
  for (const Finding& finding : verdict.findings) {
    if (finding.status == Status::fail) parts.insert(finding.subject);
  }
  return fmt::format("Faults were found in: {}.", printable(join({parts.begin(), parts.end()}, ", "), 200));
}

/// The ranks of a key are one phase, unless other work came between them.
std::vector<Phase> phases_of(const results::NodeResults& node) {
  std::vector<Phase> jobs;
  for (const results::JobResult& result : node.jobs) {
    if (!result.launched || !result.closed || utc_text(result.launched->time).empty() ||
        utc_text(result.closed->time).empty())
      continue;
    jobs.push_back({test_of(result.job.key), result.launched->time, result.closed->time});
  }
  std::ranges::stable_sort(jobs, {}, &Phase::from);
  std::vector<Phase> phases;
  for (const Phase& job : jobs) {
    if (phases.empty() || phases.back().name != job.name) phases.push_back(job);
    phases.back().to = std::max(phases.back().to, job.to);
  }
  return phases;
}

std::vector<Reading> readings_of(const results::NodeResults& node) {
  std::vector<Reading> readings;
  for (const results::JobResult& result : node.jobs) {
    for (const Figure& figure : result.figures) {
      // They would be drawn as a curve over a size.
      if (results::is_percentile(figure, result.job)) continue;
      readings.push_back({result.job.key, figure.metric, part_of(node.inventory, result.job, figure.device),
                          figure.value, figure.unit});
    }
  }
  return readings;
}

Section distributions_section(const results::NodeResults& node) {
  const std::vector<Distribution> all = distributions(node);
  Section section{"Distributions", "Each part's samples (and their count): the range, the middle half and the median."};
  if (all.size() > most_distributions)
    section.lead += fmt::format(" The first {} of {}.", most_distributions, all.size());
  Html boxes;
  for (std::size_t index = 0; index < std::min(all.size(), most_distributions); ++index) boxes += svg_of(all[index]);
  if (!boxes.empty()) section.body = html(R"(<div class="charts">{}</div>)", boxes);
  return section;
}

}  // namespace

Judgement judgement_of(const results::Run& run, const fs::path& root) {
  const results::RunRecord& record = run.record;
  const bool was_cut_short = record.state != results::RunState::complete;
  Judgement judged{results::with_disagreements(run.node)};
  if (record.command == results::sweep_command) {
    judged.advice = sharing::advise(results::sweep_record_from_json(record.options), judged.node, was_cut_short);
    judged.verdict = judged.advice->verdict;
  } else if (record.command == "check") {
    judged.verdict = judge_check(judge::check_setup_from_json(record.options), judged.node, was_cut_short);
  } else {
    judged.verdict = judge::judge_suite(record, judged.node);
  }
  keep_saved_outcome(judged.verdict, record, root);
  return judged;
}

void keep_saved_outcome(judge::Verdict& verdict, const results::RunRecord& record, const fs::path& root) {
  const bool has_ended = record.state == results::RunState::complete;
  // Events can be lost, and a later release may judge more mildly.
  const Json saved = parse_json(read_if_readable(root / "verdict.json").value_or("")).value_or(Json());
  const Json word = saved.is_object() && has_ended ? saved.value("verdict", Json()) : Json();
  for (const auto& [outcome, status] :
       {std::pair{Outcome::fail, Status::fail}, {Outcome::incomplete, Status::error}, {Outcome::warn, Status::warn}}) {
    if (word != to_string(outcome) || outcome <= verdict.outcome()) continue;
    verdict.findings.push_back(
        {.status = status,
         .code = "verdict-differs",
         .check = "verdict.json",
         .node = record.is_fleet() ? "" : record.node,
         .message =
             fmt::format("The run ended with the verdict {}, which its events no longer give.", to_string(outcome)),
         .cause = "Files of the run were lost or changed, or another release judged it.",
         .action = "Read the findings in verdict.json, and run it again.",
         .subject = record.is_fleet() ? "fleet" : "host"});
  }
}

Section timeline_section(Page& page, const std::string& owner, const Timeline& timeline, const std::string& title) {
  Section section{title, timeline.phases.empty() ? "" : "The bands are the benchmarks.",
                  page.draw(owner, charts_of(timeline))};
  Html remarks;
  for (const std::string& note : timeline.notes) remarks += html("<li>{}</li>", note);
  for (const std::string& problem : timeline.problems) remarks += html("<li><b>Not read</b> {}</li>", problem);
  if (!remarks.empty()) section.body += html(R"(<ul class="plain">{}</ul>)", remarks);
  return section;
}

Page run_page(const results::Run& run, const fs::path& root, const Judgement& judged, bool shows_score) {
  const results::NodeResults& node = judged.node;
  const judge::Verdict& verdict = judged.verdict;
  const std::string& name = run.record.node;
  Page page{
      .title = name, .outcome = verdict.outcome(), .summary = summary_of(run.record, verdict), .facts = run_facts(run)};
  if (judged.advice) {
    add_sweep(page, *judged.advice, verdict);
    page.sections.insert(page.sections.end(),
                         {{"GPUs", "", gpus_table(node.inventory)}, {"Findings", "", findings_table(verdict)}});
    return page;
  }

  Timeline timeline = read_node_monitor(run.record.node_folder(root));
  if (!timeline.points.empty()) timeline.phases = phases_of(node);
  const std::vector<Reading> readings = readings_of(node);
  std::vector<Chart> curves = burn_curves(node);
  std::ranges::move(sweep_curves(readings), std::back_inserter(curves));
  const auto scores = run.record.command == "check" || !shows_score ? std::nullopt : score::table_for(root);

  page.sections = {{"Actions", "", action_cards(verdict, false)},
                   {"Figures",
                    "A bar is the worst part's share of what the hardware can do, a dot is another part, and the "
                    "upright mark is where "
                    "passing begins. A figure that is only verified had right output, and its speed was not judged.",
                    limits_table(verdict)},
                   {"Parts", "", parts_map(node, verdict)},
                   {"Not checked", "", unchecked_list(verdict)},
                   {"GPUs", "", gpus_table(node.inventory)},
                   scores ? score_section(*scores) : Section{},
                   timeline_section(page, name, timeline),
                   {"Curves", curves_lead, page.draw(name, curves)},
                   {"Peer copies", matrices_lead, peer_matrices(readings)},
                   distributions_section(node),
                   {"Findings", "", findings_table(verdict)},
                   {"Jobs", "With the median SM clock, and the highest power and temperature.", jobs_table(node)},
                   {"Metrics", "", metrics_table(node)}};
  return page;
}

}  // namespace gpuvet::page
