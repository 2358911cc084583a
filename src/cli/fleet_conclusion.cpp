#include "cli/fleet_conclusion.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "base/shell_words.hpp"
#include "report/check_table.hpp"
#include "report/fleet_text.hpp"
#include "report/page/fleet_run_page.hpp"
#include "report/run_text.hpp"
#include "report/verdict_text.hpp"
#include "results/agreement.hpp"
#include "results/append_file.hpp"
#include "results/monitor_summary.hpp"
#include "results/run_folder.hpp"
#include "results/superbench.hpp"

namespace gpuvet::cli {
namespace {

/// results-summary.jsonl, which may be too large to hold. Readers see all of it or none.
class SummaryFile {
 public:
  explicit SummaryFile(const fs::path& root) : root_(root), file_(fresh(partial())) {}

  void add(const Json& line) const { file_.append(dump_json(line) + '\n'); }
  void finish() const { fs::rename(partial(), root_ / "results-summary.jsonl"); }
  void discard() const { fs::remove(partial()); }

 private:
  fs::path partial() const { return root_ / ".results-summary.jsonl.partial"; }
  static fs::path fresh(fs::path path) {
    fs::remove(path);
    return path;
  }

  fs::path root_;
  results::AppendFile file_;
};

/// All of them, since those of an earlier conclusion may be of jobs that have been resumed.
void write_node_files(const fs::path& root, const results::Run& run, const SummaryFile& summaries) {
  const fs::path folder = run.record.node_folder(root);
  results::ComparedResults node = results::with_disagreements(run.node);
  if (results::has_results(node)) {
    Json summary = results::merge_summary(node.jobs);
    const Json monitored = results::merge_monitor(folder, node.jobs);
    for (const auto& item : monitored.items()) summary.emplace(item.key(), Json(item.value()));
    write_by_rename(folder / "results-summary.json", dump_json(summary, 2) + '\n');
    summary["node"] = run.record.node;
    summaries.add(summary);
  }
  std::map<fs::path, std::vector<results::JobResult>> by_file;
  for (results::JobResult& result : node.jobs) {
    const fs::path shared = results::results_folder(folder, result.job);
    by_file[shared].push_back(std::move(result));
  }
  for (const auto& [shared, jobs] : by_file) results::write_job_files(folder, jobs.front().job, jobs);
}

std::string one_node_text(const results::Run& run, const judge::Verdict& verdict, bool colour) {
  results::NodeResults node = run.node;
  node.inventory.node = run.record.node;
  std::string text;
  if (run.record.command == "check") {
    text = report::check_table(node.inventory, verdict, colour);
  } else {
    for (const std::string& part : {report::metrics_text(node), report::scaling_text(node)}) {
      if (!part.empty()) text += part + '\n';
    }
  }
  return text + report::findings_text(verdict, colour);
}

}  // namespace

void write_fleet_page(const Console& console, const fs::path& root, const results::RunRecord& record,
                      judge::FleetVerdict fleet) {
  const fs::path file = root / results::page_file_name;
  try {
    // The page of an earlier try would be taken for this one's.
    fs::remove(file);
    write_by_rename(file, page::document_of(page::fleet_run_page(record, root, std::move(fleet), false)));
  } catch (const std::exception& error) {
    console.warn(fmt::format("the report was not written: {}; try again with: gpuvet result report {}", error.what(),
                             shell_quote(root.string())));
  }
}

std::optional<FleetConclusion> conclude_fleet(const fs::path& root, const results::RunRecord& fleet,
                                              const std::vector<BenchmarkSpec>& catalogue,
                                              const std::function<bool()>& must_stop) {
  struct Stopped : std::exception {};
  const SummaryFile summaries(root);
  std::optional<results::Run> only;
  const auto load = [&](std::size_t place) {
    if (must_stop()) throw Stopped();
    results::NodeRun node = results::load_node(root, fleet, place);
    write_node_files(root, node.run, summaries);
    if (fleet.nodes.size() == 1 && node.was_surveyed) only = node.run;
    return node;
  };
  judge::FleetVerdict result;
  try {
    result = judge::judge_fleet(fleet, root, load, catalogue);
  } catch (const Stopped&) {
    summaries.discard();
    return std::nullopt;
  }
  summaries.finish();

  std::string names;
  for (const std::string& name : result.bad_nodes) names += name + '\n';
  write_by_rename(root / "bad-nodes.txt", names);
  write_by_rename(root / "verdict.json", dump_json(to_json(result.verdict), 2) + '\n');

  const bool colour = takes_colour(STDOUT_FILENO);
  Judged judged{.verdict = result.verdict,
                .text = only ? one_node_text(*only, result.verdict, colour)
                             : report::fleet_table(result, fleet.command == "check", colour) +
                                   report::fleet_findings_text(result, colour)};
  return FleetConclusion{.judged = std::move(judged), .fleet = std::move(result)};
}

}  // namespace gpuvet::cli
