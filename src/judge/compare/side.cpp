#include "judge/compare/side.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/stats.hpp"
#include "judge/compare/settings.hpp"
#include "judge/score/gather.hpp"
#include "judge/score/maths.hpp"
#include "protocol/usage_metrics.hpp"
#include "results/run_reader.hpp"
#include "results/scoring.hpp"
#include "results/superbench.hpp"

namespace gpuvet::compare {
namespace {

using results::FleetProblem;

std::optional<double> share_of(double margin, double value) {
  const double share = std::abs(margin / value);
  return std::isfinite(share) ? std::optional(share) : std::nullopt;
}

std::optional<double> margin_in(const std::vector<double>& samples) {
  return samples.size() < 2 ? std::nullopt : share_of(mean_interval(samples).half_width(), mean(samples));
}

std::optional<double> margin_in(const Figure& figure) {
  return figure.interval ? share_of(figure.interval->half_width(), figure.value) : margin_in(figure.samples);
}

struct Known {
  Declared declared;
  std::optional<double> margin;
  bool is_borrowed = false;
};

/// A benchmark's ratios and best times come from the same readings as its figures that have an interval.
void learn(const results::JobResult& result, std::vector<Known>& known) {
  const bool is_command = result.job.benchmark == "command";
  std::optional<double> widest;
  bool has_own_figures = false;
  for (const Figure& figure : result.figures) {
    if (figure.better == Better::neither || usage_metric::is_one(figure.metric)) continue;
    if (!is_command) widest = std::max(widest, margin_in(figure));
    has_own_figures = has_own_figures || figure.metric != "wall_time";
  }
  for (const Figure& figure : result.figures) {
    const auto own = margin_in(figure);
    const bool is_incidental = (is_command && has_own_figures && figure.metric == "wall_time" && !own) ||
                               results::is_percentile(figure, result.job);
    known.push_back({{figure.metric, figure.unit, figure.better, is_incidental}, own ? own : widest, !own});
  }
}

void read_own_run(results::Run run, Visit& visit, Side& side) {
  add_own_settings(run, visit.details.settings);
  // With each figure's number in place of its value, the summary says which figure has which name.
  std::vector<Known> known;
  for (results::JobResult& result : run.node.jobs) {
    std::size_t number = known.size();
    learn(result, known);
    side.has_own_workloads = side.has_own_workloads || results::is_milabench_workload(result.job.benchmark);
    result.job.series.clear();  // A scaling efficiency would be a ratio of two such numbers.
    for (Figure& figure : result.figures) {
      figure.value = static_cast<double>(number++);
      if (!figure.reduce.empty()) figure.reduce = "last";
    }
  }
  const Json summary = results::merge_summary(run.node.jobs);
  for (const auto& [name, number] : summary.items()) {
    if (!number.is_number_float()) continue;
    const Known& figure = known.at(number.get<std::size_t>());
    Declared& declared = side.declared.try_emplace(name, figure.declared).first->second;
    if (!figure.declared.unit.empty()) declared.all_units.insert(figure.declared.unit);
    if (figure.margin) visit.margins[name] = {*figure.margin, figure.is_borrowed};
  }
}

void read_visit(const results::FleetNode& node, Visit& visit, Side& side, SuperBenchConfigs& configs,
                results::RunReader& runs) {
  std::vector<results::UnreadFile>& problems = visit.details.problems;
  try {
    if (visit.details.command.empty()) {
      for (const auto& [name, samples] : results::read_samples(node)) {
        if (const auto margin = margin_in(samples.values)) visit.margins[name] = {*margin};
      }
      configs.add_settings(node.run, visit.details.settings);
    } else if (!node.folder.empty()) {
      read_own_run(runs.load(node).run, visit, side);
    }
  } catch (const InputError& error) {
    if (problems.empty()) problems.push_back(results::unread_file(error));
  }
  for (const auto& [file, cause] : problems) {
    side.fleet.problems.push_back({FleetProblem::Kind::unreadable, file.empty() ? node.place : file, node.name, cause});
  }
}

/// A node's results in different run folders are repeats, unless one is a copy of another.
void allow_repeats(results::Fleet& fleet) {
  std::map<std::string, std::vector<std::size_t>> earlier;
  std::set<std::string> repeats;
  for (std::size_t row = 0; row < fleet.nodes.size(); ++row) {
    const results::FleetNode& node = fleet.nodes[row];
    const auto file = [](const results::FleetNode& one) { return one.place.substr(0, one.place.rfind(':')); };
    const auto is_copy = [&](std::size_t other) {
      return file(fleet.nodes[other]) == file(node) || std::ranges::all_of(fleet.metrics, [&](const auto& metric) {
               return metric.values[row] == metric.values[other] ||
                      (results::is_missing(metric.values[row]) && results::is_missing(metric.values[other]));
             });
    };
    if (std::ranges::none_of(earlier[node.name], is_copy)) repeats.insert(node.place);
    earlier[node.name].push_back(row);
  }
  std::erase_if(fleet.problems, [&](const FleetProblem& problem) {
    return problem.kind == FleetProblem::Kind::repeated_node && repeats.contains(problem.place);
  });
}

/// As one node whose metrics are "<benchmark>/rate[:<device>]" and "<benchmark>/return_code".
Side milabench_side(const fs::path& path, const score::Gathered& gathered) {
  Side side{.name = path.string(), .fleet = {.nodes = {{.name = "milabench"}}}, .visits = {Visit{}}};
  side.is_milabenchs = true;
  std::map<std::string, std::vector<double>> rates;
  std::map<std::string, double> failures;
  for (const score::Process& process : gathered.processes) {
    failures[process.benchmark + "/return_code"] += process.failure.empty() ? 0 : 1;
    for (const auto& [device, own] : process.rates) {
      const std::string name = process.benchmark + "/rate" + (device.empty() ? "" : ':' + device);
      rates[name].insert(rates[name].end(), own.begin(), own.end());
      if (!own.empty()) side.declared[name] = {"rate", process.unit, Better::higher};
    }
  }
  for (const auto& [name, count] : failures) side.fleet.metrics.push_back({name, {count}});
  for (const auto& [name, values] : rates) {
    if (const auto kept = score::trimmed(values)) side.fleet.metrics.push_back({name, {kept->mean}});
    if (const auto margin = margin_in(values)) side.visits.front().margins[name] = {*margin};
  }
  for (const std::string& problem : gathered.problems) {
    side.fleet.problems.push_back({FleetProblem::Kind::unreadable, side.name, "", problem});
  }
  return side;
}

}  // namespace

Side read_side(const fs::path& path) {
  Side side{.name = path.string()};
  try {
    side.fleet = results::read_fleet({path});
  } catch (const InputError&) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) throw;
    const score::Gathered gathered = score::gather({path}, score::Formula::current);
    if (gathered.processes.empty() || !std::ranges::all_of(gathered.processes, score::is_milabenchs)) throw;
    return milabench_side(path, gathered);
  }
  allow_repeats(side.fleet);
  SuperBenchConfigs configs;
  results::RunReader runs;
  for (results::NodeDetails& details : results::read_details(side.fleet)) {
    const results::FleetNode& node = side.fleet.nodes[side.visits.size()];
    read_visit(node, side.visits.emplace_back(Visit{.details = std::move(details)}), side, configs, runs);
  }
  return side;
}

}  // namespace gpuvet::compare
