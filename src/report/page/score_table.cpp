#include "report/page/score_table.hpp"

#include "judge/score/table.hpp"

namespace gpuvet::page {

Section score_section(const score::Table& scores, const std::string& title) {
  const auto percent = [](std::optional<double> ratio) { return ratio ? std::optional(100 * *ratio) : std::nullopt; };
  Table table{.name = "score",
              .headings = {"Benchmark", ">fail", ">n", ">perf", "Unit", ">sem%", ">std%", ">peak_memory (MiB)",
                           ">score", ">weight"}};
  Html remarks;
  for (const score::Row& row : scores.rows) {
    const Html failed = html(R"(<td class="number cell fail" data-value="{0}">{0}</td>)", row.fail);
    table.add({code_cell(row.name), row.fail > 0 ? failed : number_cell(0), number_cell(row.n), number_cell(row.perf),
               text_cell(row.unit), number_cell(percent(row.sem_ratio)), number_cell(percent(row.std_ratio)),
               number_cell(row.peak_memory_mib), number_cell(row.score), number_cell(row.weight)});
    for (const std::string& failure : row.failures) remarks += html("<li><b>{} failed</b> {}</li>", row.name, failure);
  }
  for (const score::Skipped& skipped : scores.skipped) {
    remarks += html("<li><b>{} was skipped</b> {}</li>", skipped.name, skipped.reason);
  }
  for (const std::string& note : scores.notes) remarks += html("<li>{}</li>", note);
  for (const std::string& problem : scores.problems) remarks += html("<li><b>Incomplete</b> {}</li>", problem);
  std::string lead = "The weighted geometric mean, by milabench's classic formula.";
  if (scores.has_own_workloads) {
    lead += fmt::format(" {}.", score::not_milabenchs_score);
    for (const std::string_view difference : score::method_differences) {
      remarks += html("<li><b>Unlike in milabench</b> {}</li>", std::string(difference));
    }
  }
  const Html facts =
      fact_list({{scores.has_own_workloads ? "Score, by gpuvet's method" : "Score",
                  scores.score ? fmt::format("{:.2f}", *scores.score) : "none"},
                 {"Failure rate", scores.failure_rate ? fmt::format("{:.2f}%", 100 * *scores.failure_rate) : ""}});
  return {title, lead, html(R"({}{}<ul class="plain">{}</ul>)", facts, table.markup(), remarks)};
}

}  // namespace gpuvet::page
