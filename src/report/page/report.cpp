#include "report/page/report.hpp"

#include <algorithm>
#include <system_error>

#include "judge/score/table.hpp"
#include "report/page/findings.hpp"
#include "report/page/fleet_page.hpp"
#include "report/page/fleet_run_page.hpp"
#include "report/page/run_page.hpp"
#include "report/page/score_table.hpp"

namespace gpuvet::page {
namespace {

using judge::Finding;
using judge::Status;

/// As deep as results::read_fleet looks.
constexpr int max_depth = 4;

struct Sources {
  std::vector<fs::path> results;
  std::vector<std::pair<fs::path, Timeline>> monitors;
  std::vector<std::pair<fs::path, score::Table>> scores;
  std::vector<std::string> problems;

  bool has_only_results() const { return monitors.empty() && scores.empty(); }
};

void add_monitor(Sources& sources, const fs::path& file) {
  try {
    const Timeline& timeline = sources.monitors.emplace_back(file, read_monitor_file(file)).second;
    sources.problems.insert(sources.problems.end(), timeline.problems.begin(), timeline.problems.end());
  } catch (const InputError& error) {
    sources.problems.emplace_back(error.what());
  }
}

void add_folder(Sources& sources, const fs::path& folder) {
  bool has_results = false;
  std::vector<fs::path> monitors;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error), end;
       !error && entry != end && !has_results; entry.increment(error)) {
    if (entry.depth() >= max_depth) entry.disable_recursion_pending();
    const std::string name = entry->path().filename().string();
    has_results = name == "run.json" || name.starts_with("results-summary.json");
    if (name.ends_with("monitor.csv") || name == "monitor.jsonl") monitors.push_back(entry->path());
  }
  // A single run's page has its own score.
  const bool is_one_run = fs::exists(folder / "run.json", error);
  auto scores = is_one_run ? std::nullopt : score::table_for(folder);
  if (has_results || (monitors.empty() && !scores)) {
    sources.results.push_back(folder);
  } else {
    std::ranges::sort(monitors);
    for (const fs::path& file : monitors) add_monitor(sources, file);
    if (scores) sources.problems.insert(sources.problems.end(), scores->problems.begin(), scores->problems.end());
  }
  if (scores) sources.scores.emplace_back(folder, std::move(*scores));
}

Sources sort_out(const std::vector<fs::path>& paths) {
  Sources sources;
  for (const fs::path& path : paths) {
    std::error_code error;
    const auto status = fs::status(path, error);
    if (error) throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (fs::is_directory(status)) {
      add_folder(sources, path);
    } else if (is_monitor_file(path)) {
      add_monitor(sources, path);
    } else {
      sources.results.push_back(path);
    }
  }
  return sources;
}

/// What is wrong with all but the results.
std::vector<Finding> other_findings(const Sources& sources) {
  std::vector<Finding> findings;
  std::ranges::transform(sources.problems, std::back_inserter(findings), unreadable_finding);
  for (const auto& [path, scores] : sources.scores) {
    if (std::ranges::find(sources.results, path) != sources.results.end()) continue;
    if (score::outcome_of(scores) != ExitCode::failed) continue;
    findings.push_back(
        {.status = Status::fail,
         .code = "benchmarks-failed",
         .check = "score",
         .message = fmt::format("{:.2f}% of its processes failed.", 100 * scores.failure_rate.value_or(0)),
         .action = "Read their causes under the score table.",
         .subject = path.string()});
  }
  return findings;
}

void add_findings(judge::Verdict& verdict, const std::vector<Finding>& more) {
  verdict.findings.insert(verdict.findings.end(), more.begin(), more.end());
}

/// None unless the results are all of one run of ours.
std::optional<Page> single_run_page(const results::Fleet& fleet, const Sources& sources,
                                    std::vector<Finding> findings) {
  const fs::path& root = fleet.nodes.front().run;
  if (std::error_code error; fleet.nodes.size() > 1 || root.empty() || !fs::exists(root / "run.json", error)) return {};
  results::RunRecord record = results::read_record(root);
  if (record.is_fleet()) return {};
  for (const results::FleetProblem& problem : fleet.problems) findings.push_back(unreadable_finding(problem.text()));
  const results::Run run = results::load_run(root, std::move(record));
  Judgement judged = judgement_of(run, root);
  add_findings(judged.verdict, findings);
  Page page = run_page(run, root, judged);
  // A folder that holds the run has brought the same score.
  const auto is_of_run = [&](const auto& scored) { return scored.first == sources.results.front(); };
  if (std::ranges::any_of(sources.scores, is_of_run)) {
    std::erase_if(page.sections, [](const Section& section) { return section.title == "Score"; });
  }
  return page;
}

Page results_page(Sources& sources, results::Fleet fleet, const std::vector<BenchmarkSpec>& catalogue,
                  bool all_time_lines) {
  try {
    if (auto page = single_run_page(fleet, sources, other_findings(sources))) return std::move(*page);
  } catch (const InputError& error) {
    sources.problems.emplace_back(error.what());
    fleet.problems.push_back({results::FleetProblem::Kind::unreadable, fleet.nodes.front().run.string(),
                              fleet.nodes.front().name, "its run cannot be judged again"});
  }
  JudgedFleet judged{.fleet = std::move(fleet)};
  judged.details = results::read_details(judged.fleet);
  results::drop_shared_metrics(judged.fleet, judged.details);
  judged.outliers = judge::find_outliers(judged.fleet, judged.details, catalogue,
                                         [](const results::FleetNode& node) { return results::read_samples(node); });
  add_findings(judged.outliers.verdict, other_findings(sources));
  for (const results::NodeDetails& details : judged.details) {
    for (const results::UnreadFile& problem : details.problems) sources.problems.push_back(problem.text());
  }
  return fleet_page(judged, all_time_lines);
}

/// None unless the results are a fleet's run folder, or its summary.
std::optional<Page> whole_run_page(Sources& sources, const std::vector<BenchmarkSpec>& catalogue, bool all_time_lines) {
  if (sources.results.size() != 1) return {};
  const fs::path& path = sources.results.front();
  const bool is_summary = path.filename() == "results-summary.jsonl";
  const fs::path root = is_summary ? (path.has_parent_path() ? path.parent_path() : ".") : path;
  results::RunRecord record;
  try {
    record = results::read_record(root);
  } catch (const InputError&) {
    return {};  // What else it may be is for results::read_fleet to say.
  }
  if (!record.is_fleet()) return {};
  judge::FleetVerdict fleet = judge::judge_fleet(
      record, root, [&](std::size_t node) { return results::load_node(root, record, node); }, catalogue);
  keep_saved_outcome(fleet.verdict, record, root);
  if (record.state == results::RunState::running) {
    sources.problems.push_back(root.string() + ": the run was killed, or is still going");
  }
  const std::vector<Finding> others = other_findings(sources);
  for (const Finding& finding : fleet.verdict.findings) {
    if (finding.code == "unreadable") sources.problems.push_back(finding.cause);
  }
  add_findings(fleet.verdict, others);
  return fleet_run_page(record, root, std::move(fleet), all_time_lines);
}

Page unjudged_page(const Sources& sources, const std::vector<fs::path>& paths) {
  const judge::Verdict verdict{other_findings(sources)};
  const fs::path first = fs::absolute(paths.front()).lexically_normal();
  Page page{.title = (first.has_filename() ? first : first.parent_path()).filename().string(),
            .summary = "These are measurements only. Nothing here says whether the machine is healthy.",
            .sections = {{"Actions", "", action_cards(verdict, false)}}};
  if (paths.size() > 1) page.title += fmt::format(" and {} more", paths.size() - 1);
  if (!verdict.findings.empty()) {
    page.outcome = verdict.outcome();
    page.summary = fmt::format("There is something to act on: {}.", tally_text(verdict));
    page.sections.push_back({"Findings", "", findings_table(verdict)});
  }
  return page;
}

}  // namespace

Report make_report(const std::vector<fs::path>& paths, const std::vector<BenchmarkSpec>& catalogue,
                   bool all_time_lines) {
  Sources sources = sort_out(paths);
  std::optional<Page> whole_run = whole_run_page(sources, catalogue, all_time_lines);
  std::optional<results::Fleet> fleet;
  try {
    if (!whole_run && !sources.results.empty()) fleet = results::read_fleet(sources.results);
  } catch (const InputError& error) {
    sources.problems.emplace_back(error.what());
  }
  if (!whole_run && !fleet && sources.has_only_results()) throw InputError(sources.problems.at(0));

  Report report;
  if (whole_run) {
    report.page = std::move(*whole_run);
  } else if (fleet) {
    for (const results::FleetProblem& problem : fleet->problems) {
      if (problem.kind != results::FleetProblem::Kind::absent) report.problems.push_back(problem.text());
    }
    report.page = results_page(sources, std::move(*fleet), catalogue, all_time_lines);
  } else {
    report.page = unjudged_page(sources, paths);
  }
  report.problems.insert(report.problems.end(), sources.problems.begin(), sources.problems.end());

  Page& page = report.page;
  for (const auto& [path, scores] : sources.scores) {
    page.sections.push_back(score_section(scores, sources.scores.size() > 1 ? "Score: " + path.string() : "Score"));
  }
  for (const auto& [file, timeline] : sources.monitors) {
    const std::string title =
        sources.monitors.size() > 1 || fleet || whole_run ? "Time lines: " + file.string() : "Time lines";
    page.sections.push_back(timeline_section(page, file.stem().string(), timeline, title));
  }
  return report;
}

}  // namespace gpuvet::page
