#include "report/score_text.hpp"

#include <fmt/format.h>

#include <limits>

#include "base/names.hpp"
#include "judge/score/table.hpp"
#include "report/colour.hpp"
#include "report/score_columns.hpp"

namespace gpuvet::report {
namespace {

constexpr std::size_t usual_list_length = 20;

std::string score_cell(const std::optional<double>& value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::string percent(const std::optional<double>& ratio, int decimals) {
  return ratio ? fmt::format("{:.{}f}%", *ratio * 100, decimals) : "-";
}

std::string rows_text(const score::Table& table) {
  std::vector<TextRow> rows{{"bench", "fail", "n", "perf", "sem%", "std%", "peak_memory", "score", "weight"}};
  for (const score::Row& row : table.rows) {
    rows.push_back({row.name, std::to_string(row.fail), std::to_string(row.n), score_cell(row.perf, 2),
                    percent(row.sem_ratio, 1), percent(row.std_ratio, 1), score_cell(row.peak_memory_mib, 0),
                    score_cell(row.score, 2), score_cell(row.weight, 2)});
    if (row.metric.empty()) continue;
    rows.back().push_back(row.unit.empty() ? row.metric : fmt::format("{} ({})", row.metric, row.unit));
    if (rows.front().back() != "rate") rows.front().emplace_back("rate");
  }
  return in_columns(std::move(rows), "<>>>>>>>><");
}

std::string verdict_word(const score::Table& table, bool colour) {
  const ExitCode outcome = score::outcome_of(table);
  if (outcome == ExitCode::ok) return painted("PASS", judge::Status::pass, colour);
  return outcome == ExitCode::failed ? painted("FAIL", judge::Status::fail, colour)
                                     : painted("INCOMPLETE", judge::Status::warn, colour);
}

}  // namespace

std::string score_text(const score::Table& table, bool in_full, bool colour) {
  const std::size_t most = in_full ? std::numeric_limits<std::size_t>::max() : usual_list_length;
  std::vector<std::string> skipped;
  for (const score::Skipped& one : table.skipped) {
    const std::string weight = one.weight > 0 ? fmt::format(" (weight {:g})", one.weight)
                               : one.uncounted_weight > 0
                                   ? fmt::format(" (weight {:g}, not counted)", one.uncounted_weight)
                                   : "";
    skipped.push_back(fmt::format("{}{}: {}", one.name, weight, one.reason));
  }
  std::vector<std::string> failures;
  for (const score::Row& row : table.rows) failures.insert(failures.end(), row.failures.begin(), row.failures.end());
  std::vector<std::string> method;
  if (table.has_own_workloads) method.assign(score::method_differences.begin(), score::method_differences.end());
  return rows_text(table) + titled_list("Skipped", skipped, skipped.size()) + titled_list("Failed", failures, most) +
         titled_list("Notes", table.notes, most) + titled_list(score::not_milabenchs_score, method, method.size()) +
         fmt::format("\nFailure rate: {} ({})\nScore:        {} ({} formula{})\n", percent(table.failure_rate, 2),
                     verdict_word(table, colour), score_cell(table.score, 2),
                     name_of(table.formula, score::formula_names),
                     table.has_own_workloads ? ", gpuvet's method; not comparable with milabench's own Score" : "");
}

}  // namespace gpuvet::report
