#include "judge/score/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "judge/score/gather.hpp"
#include "judge/score/maths.hpp"
#include "judge/score/own_run.hpp"
#include "results/scoring.hpp"

namespace gpuvet::score {
namespace {

bool has_row(const Table& table, const std::string& name) {
  return std::ranges::count(table.rows, name, &Row::name) > 0;
}

void set_method(Table& table, const Gathered& gathered) {
  std::map<Source, std::set<std::string>> names;
  for (const Process& process : gathered.processes) names[process.source].insert(process.benchmark);
  for (const Row& row : gathered.rows) names[Source::milabench].insert(row.name);
  const bool has_theirs = names.contains(Source::milabench);
  table.has_own_workloads = names.contains(Source::own_workload);
  table.measured_by = !has_theirs ? "gpuvet" : names.size() == 1 ? "milabench" : "both";
  if (has_theirs && table.has_own_workloads) {
    throw InputError(
        "these are results of both milabench and gpuvet's procurement suite, which measure by different methods and "
        "have no Score in common; score each alone");
  }
  if (has_theirs && names.size() > 1) table.notes.emplace_back("runs of milabench and of gpuvet are pooled here");
  for (const std::string& name : names[Source::own_workload]) {
    if (!names[Source::own_other].contains(name)) continue;
    throw InputError(printable(name) + " is the procurement suite's in one run and not in another; score each alone");
  }
}

void add_rows(Table& table, Gathered& gathered, const Weights& weights) {
  std::map<std::string, std::vector<Process>> benchmarks;
  for (Process& process : gathered.processes) benchmarks[process.benchmark].push_back(std::move(process));
  for (const auto& [name, processes] : benchmarks) {
    const Row& row = table.rows.emplace_back(row_of(processes));
    const bool differ = std::ranges::min(processes, {}, &Process::weight).weight != row.weight;
    if (differ && !(weights.contains(name) && weights.at(name).weight)) {
      table.notes.push_back(fmt::format("the runs give {} different weights, and the largest is used", name));
    }
  }
  for (Row& row : gathered.rows) {
    if (has_row(table, row.name)) {
      table.problems.push_back(row.name + ": a table's row cannot be pooled with another, and is left out");
    } else {
      table.rows.push_back(std::move(row));
    }
  }
  std::ranges::sort(table.rows, {}, &Row::name);
}

void add_skipped(Table& table, std::vector<Skipped> skipped, const Weights& weights) {
  std::ranges::sort(skipped, {}, [](const Skipped& one) { return std::tie(one.name, one.reason); });
  std::map<std::string, Skipped> by_name;
  for (const Skipped& one : skipped) by_name.try_emplace(one.name, one);
  for (const auto& [name, entry] : weights) {
    if (!entry.enabled) continue;
    const Skipped absent{.name = name, .reason = "it is in the config and not in the run"};
    Skipped& one = by_name.try_emplace(name, absent).first->second;
    one.weight = entry.weight.value_or(one.uncounted_weight);
    one.uncounted_weight = 0;
  }
  for (auto& [name, one] : by_name) {
    if (!has_row(table, name)) table.skipped.push_back(std::move(one));
  }
}

void weigh(Table& table, const Weights& weights) {
  for (Row& row : table.rows) {
    if (const auto entry = weights.find(row.name); entry != weights.end()) {
      if (entry->second.enabled) row.weight = entry->second.weight.value_or(row.weight);
      if (!entry->second.enabled && table.formula == Formula::current) row.weight = 0;
    }
    if (row.weight > 0 && !row.score && row.fail == 0 && row.n > 0) {
      table.problems.push_back(row.name + " has a weight, and no figure that is a rate or a time");
    }
  }
}

void add_totals(Table& table) {
  std::vector<Term> terms;
  double failed = 0;
  double ran = 0;
  for (const Row& row : table.rows) {
    terms.push_back({.score = row.score, .weight = row.weight});
    failed += row.fail;
    ran += row.n;
  }
  for (const Skipped& skipped : table.skipped) terms.push_back({.score = std::nullopt, .weight = skipped.weight});
  table.score = overall_score(terms, table.formula);
  if (ran > 0) table.failure_rate = failed / ran;
  if (!table.score) {
    table.notes.emplace_back("no benchmark has a weight, so there is no Score");
    return;
  }
  double uncounted = 0;
  for (const Skipped& skipped : table.skipped) uncounted += skipped.uncounted_weight;
  if (uncounted > 0) {
    terms.push_back({.score = std::nullopt, .weight = uncounted});
    table.score_counting_skipped = overall_score(terms, table.formula);
    table.notes.push_back(
        fmt::format("the skipped weight of {:g} is left out, as at the end of `milabench run`; counted, as by "
                    "`milabench report --config`, it makes the Score {:.2f}",
                    uncounted, table.score_counting_skipped.value_or(0)));
  } else if (std::ranges::any_of(table.skipped, [](const Skipped& one) { return one.weight == 0; })) {
    table.notes.emplace_back("a skipped benchmark with no weight is left out of the Score; --config gives it one");
  }
}

}  // namespace

Table make_table(Gathered gathered, Formula formula, const Weights& weights) {
  Table table{.formula = formula, .problems = std::move(gathered.problems), .notes = std::move(gathered.notes)};
  set_method(table, gathered);
  add_rows(table, gathered, weights);
  add_skipped(table, std::move(gathered.skipped), weights);
  weigh(table, weights);
  add_totals(table);
  return table;
}

ExitCode outcome_of(const Table& table) {
  if (table.failure_rate > max_failure_rate) return ExitCode::failed;
  return table.failure_rate && table.problems.empty() ? ExitCode::ok : ExitCode::incomplete;
}

std::string_view verdict_of(const Table& table) {
  const ExitCode outcome = outcome_of(table);
  if (outcome == ExitCode::ok) return "pass";
  return outcome == ExitCode::failed ? "fail" : "incomplete";
}

std::optional<Table> table_of_run(const results::RunRecord& record, const fs::path& root) {
  if (!results::is_scored(record)) return std::nullopt;
  try {
    Gathered gathered;
    if (record.is_fleet()) {
      add_fleet_run(gathered, record, root);
    } else {
      add_own_run(gathered, results::load_run(root, record), root);
    }
    if (gathered.processes.empty()) return std::nullopt;
    return make_table(std::move(gathered), Formula::classic);
  } catch (const InputError& error) {
    return Table{.problems = {error.what()}};
  }
}

std::optional<Table> table_for(const fs::path& path, Formula formula) {
  bool is_scored = false;
  try {
    Gathered gathered = gather({path}, formula);
    is_scored = std::ranges::any_of(gathered.processes, [](const Process& process) {
      return process.weight > 0 || process.metric == "rate" || is_milabenchs(process);
    });
    if (!is_scored && gathered.rows.empty()) return std::nullopt;
    return make_table(std::move(gathered), formula);
  } catch (const InputError& error) {
    if (!is_scored) return std::nullopt;
    return Table{.formula = formula, .problems = {fmt::format("{}: {}", path.string(), error.what())}};
  }
}

}  // namespace gpuvet::score
