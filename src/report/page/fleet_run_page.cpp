#include "report/page/fleet_run_page.hpp"

#include "base/text.hpp"
#include "judge/fleet/host_names.hpp"
#include "judge/score/table.hpp"
#include "report/page/findings.hpp"
#include "report/page/fleet_page.hpp"
#include "report/page/pair_matrix.hpp"
#include "report/page/run_page.hpp"
#include "report/page/score_table.hpp"

namespace gpuvet::page {
namespace {

Section joined_figures(const std::vector<judge::FleetFigure>& figures) {
  Table table{.name = "joined", .headings = {"Metric", "Unit", ">Median", ">Lowest", ">Highest"}, .shown_rows = 10};
  for (const judge::FleetFigure& figure : figures) {
    if (!figure.is_joined) continue;
    table.add({code_cell(figure.name), text_cell(figure.unit), number_cell(figure.median),
               number_cell(figure.range.low), number_cell(figure.range.high)});
  }
  return {"Several nodes", "Figures of nodes that worked as one. They count against none of them.", table.markup()};
}

std::string conclusion_of(const judge::FleetVerdict& fleet) {
  if (!fleet.bad_nodes.empty()) return fmt::format(" Bad nodes: {}.", printable(judge::some_hosts(fleet.bad_nodes)));
  return fleet.verdict.outcome() == judge::Outcome::fail ? " The fault lies between nodes, and none is blamed." : "";
}

}  // namespace

Page fleet_run_page(const results::RunRecord& record, const fs::path& root, judge::FleetVerdict fleet,
                    bool all_time_lines) {
  const auto scores = score::table_of_run(record, root);
  if (record.nodes.size() == 1 && !fleet.nodes.details.front().command.empty()) {
    const results::Run run = results::load_node(root, record, 0).run;
    Page page = run_page(run, root, {results::with_disagreements(run.node), fleet.verdict});
    // That one is from run.json, which may not yet say that the run has ended.
    for (Section& section : page.sections) {
      if (scores && section.title == "Score") section = score_section(*scores);
    }
    return page;
  }
  std::vector<Section> sections = pair_sections(fleet.scan);
  if (scores) sections.insert(sections.begin(), score_section(*scores));
  sections.push_back(joined_figures(fleet.figures));
  const std::string conclusion = conclusion_of(fleet);
  fleet.nodes.outliers.verdict = std::move(fleet.verdict);
  Page page = fleet_page(fleet.nodes, all_time_lines, {root, record}, sections);
  page.summary += conclusion;
  return page;
}

}  // namespace gpuvet::page
