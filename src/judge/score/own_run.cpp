#include "judge/score/own_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/stats.hpp"
#include "base/text.hpp"
#include "judge/score/maths.hpp"
#include "protocol/usage_metrics.hpp"
#include "results/fleet.hpp"
#include "results/fleet_run.hpp"
#include "results/scoring.hpp"

namespace gpuvet::score {
namespace {

using results::JobResult;

/// What a figure can be to the score, best first. A benchmark is scored by the best kind that any of its jobs has.
enum class Kind { milabench_rate, throughput, burst_throughput, time, none };

std::optional<double> seconds_in(const std::string& unit) {
  static const std::map<std::string, double> units{{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}};
  const auto found = units.find(unit);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

bool is_workload(const PlannedJob& job) { return results::is_milabench_workload(job.benchmark); }

Kind kind_of(const Figure& figure, const PlannedJob& job) {
  if (is_workload(job)) return figure.metric == "rate" ? Kind::milabench_rate : Kind::none;
  if (usage_metric::is_one(figure.metric) || results::is_percentile(figure, job)) return Kind::none;
  if (job.type == "model" || job.benchmark == "llm-inference") {
    return results::is_model_rate(figure) ? Kind::throughput : Kind::none;
  }
  if (figure.metric == "rate" && figure.better != Better::lower) return Kind::milabench_rate;
  // How long a program ran would score one that did nothing highest of all.
  if (job.benchmark == "command" && figure.metric == "wall_time") return Kind::none;
  if (figure.better == Better::lower) return seconds_in(figure.unit) ? Kind::time : Kind::none;
  const std::string unit = lower_case(figure.unit);
  const bool is_one_sm = job.benchmark == "tensor-flops" && figure.metric.starts_with("sm");
  if (is_one_sm || !(unit.ends_with("/s") || unit.ends_with("ops"))) return Kind::none;
  return figure.metric.find("burst_") == std::string::npos ? Kind::throughput : Kind::burst_throughput;
}

/// A time becomes so many a second.
std::vector<double> rates_of(const Figure& figure, Kind kind) {
  std::vector<double> rates = figure.samples.empty() ? std::vector{figure.value} : figure.samples;
  if (kind != Kind::time) return rates;
  for (double& rate : rates) rate = 1 / (rate * seconds_in(figure.unit).value_or(1));
  return rates;
}

/// The GPU that a suite in SuperBench's style picks for a job.
std::string visible_device(const PlannedJob& job) {
  const std::string variable = "CUDA_VISIBLE_DEVICES";
  const auto set = job.environment.find(variable);
  std::string device = set == job.environment.end() ? "" : set->second;
  if (const std::size_t at = job.prefix.rfind(variable + '='); at != std::string::npos) {
    device = split(std::string_view(job.prefix).substr(at + variable.size() + 1), ' ').front();
  }
  return device.find(',') == std::string::npos ? device : "";
}

/// By position and not by UUID, so that runs on several machines pool as milabench's do.
std::string device_of(const Figure& figure, const PlannedJob& job, const machine::Inventory& inventory) {
  if (is_workload(job) && job.is_joined()) return {};
  const std::string& uuid = figure.device.empty() ? job.device : figure.device;
  if (uuid.empty()) return visible_device(job);
  const auto found = std::ranges::find(inventory.gpus, uuid, &machine::Gpu::uuid);
  return found == inventory.gpus.end() ? uuid : std::to_string(found - inventory.gpus.begin());
}

std::string failure_of(const JobResult& result) {
  if (result.return_code() == 0) return {};
  if (!result.finished()) return result.launched ? "it never ended" : "it never ran";
  if (!result.mismatches.empty()) return "a wrong answer: " + result.mismatches.front().message;
  const bool exited = result.closed && result.closed->ending == Ending::exited;
  const std::string message = exited ? result.problems.front().message : result.closed.value_or(Closed{}).message;
  return fmt::format("return code {}: {}", result.return_code(), message);
}

using Figures = std::map<std::string, const Figure*>;

/// Of what one device did in one run. Figures of different things have no common samples, so they give one rate.
void add_rates(Process& process, const std::string& device, const Figures& figures, Kind kind) {
  std::vector<double> rates;
  std::vector<double> logs;
  for (const auto& [metric, figure] : figures) {
    rates = rates_of(*figure, kind);
    if (std::erase_if(rates, [](double rate) { return !std::isfinite(rate) || rate < 0; }) > 0) {
      process.failure = metric + " gives a rate that is infinite or negative";
    }
    if (const auto own = trimmed(rates)) logs.push_back(std::log(own->mean));
  }
  if (figures.size() > 1 && !logs.empty()) rates = {std::exp(mean(logs))};
  if (!rates.empty()) process.rates[device].insert(process.rates[device].end(), rates.begin(), rates.end());
}

/// A workload's rate has a sample for each step, and milabench's one for each second. The mean of steps' rates would
/// hide a stall, which a window's items over its time does not.
Figure in_windows(Figure rate, const JobResult& result) {
  constexpr double window_ms = 1000;
  const auto step = std::ranges::find_if(
      result.figures, [&](const Figure& figure) { return figure.metric == "step_time" && figure.run == rate.run; });
  const std::size_t steps = rate.samples.size();
  if (step == result.figures.end() || steps == 0 || !(std::ranges::min(rate.samples) > 0)) return rate;
  const auto all = static_cast<double>(steps);
  const auto count = static_cast<std::size_t>(std::clamp(all * step->value / window_ms, 1.0, all));
  std::vector<double> windows;
  for (std::size_t window = 0; window < count; ++window) {
    const std::size_t first = window * steps / count;
    const std::size_t end = (window + 1) * steps / count;
    double time = 0;
    for (std::size_t index = first; index < end; ++index) time += 1 / rate.samples[index];
    windows.push_back(static_cast<double>(end - first) / time);
  }
  rate.samples = std::move(windows);
  return rate;
}

void name_rate(Process& process, const Figures& figures, Kind kind) {
  const Figure& first = *figures.begin()->second;
  process.metric = figures.size() == 1 ? first.metric : fmt::format("geometric mean of {} figures", figures.size());
  if (kind == Kind::time) process.metric = "1 / " + process.metric;
  process.unit = kind == Kind::time ? "1/s" : first.unit;
}

Process process_of(const JobResult& result, Kind kind, const machine::Inventory& inventory) {
  const bool is_ours = is_workload(result.job);
  Process process{.benchmark = result.job.key,
                  .source = is_ours ? Source::own_workload : Source::own_other,
                  .weight = result.job.weight.value_or(0)};
  if (is_ours) process.ngpu = result.job.is_on_cpu() ? 0 : 1;
  std::map<std::pair<std::string, int>, Figures> chosen;
  for (const Figure& figure : result.figures) {
    if (figure.metric == usage_metric::peak_memory || (is_ours && figure.metric == "peak_memory")) {
      process.peak_memory_mib = std::max(process.peak_memory_mib.value_or(0), figure.value);
    }
    if (kind == Kind::none || kind_of(figure, result.job) != kind) continue;
    chosen[{device_of(figure, result.job, inventory), figure.run}][figure.metric] = &figure;
  }
  for (const auto& [where, figures] : chosen) {
    const Figure pooled = is_ours ? in_windows(*figures.begin()->second, result) : Figure{};
    add_rates(process, where.first, is_ours ? Figures{{pooled.metric, &pooled}} : figures, kind);
    for (const auto& [metric, figure] : figures) {
      const auto watts = figure->telemetry.median_of(&GpuReading::power_w);
      if (watts) process.gpus[where.first].watts.push_back(*watts);
    }
  }
  if (!chosen.empty()) name_rate(process, chosen.begin()->second, kind);

  const bool is_training = result.job.benchmark == "command" && (process.weight > 0 || result.find_figure("loss"));
  if (process.rates.empty() && (kind != Kind::none || is_training || is_ours) && !results::may_be_silent(result.job)) {
    process.failure = "it reported no rate";
  }
  if (std::string failure = failure_of(result); !failure.empty()) process.failure = std::move(failure);
  return process;
}

/// With the figures that rank 0 reported for each rank, as it does in training, since a score is the sum over the GPUs.
JobResult with_shared_figures(JobResult result, const JobResult& first) {
  const std::string device = result.figures.empty() ? std::to_string(result.job.rank) : result.figures.front().device;
  std::set<std::string> own;
  for (const Figure& figure : result.figures) own.insert(figure.metric);
  for (Figure figure : first.figures) {
    const bool is_of_each = (!figure.device.empty() || result.job.type == "model") &&
                            !results::is_of_all_ranks(figure) && !result.job.benchmark.starts_with("megatron-");
    if (!is_of_each || own.contains(figure.metric)) continue;
    if (!figure.device.empty()) figure.device = device;
    figure.telemetry = {};
    result.figures.push_back(std::move(figure));
  }
  return result;
}

/// The joined ranks of a workload are one process, as they are to milabench, whose launcher starts them.
void add_rank(Process& job, Process rank) {
  if (job.failure.empty()) job.failure = std::move(rank.failure);
  job.peak_memory_mib = std::max(job.peak_memory_mib, rank.peak_memory_mib);
  job.ngpu = job.ngpu.value_or(0) + rank.ngpu.value_or(0);
}

/// Places in Gathered::processes, by the step and group of ranks that span nodes.
using TeamPlaces = std::map<std::pair<std::size_t, std::size_t>, std::size_t>;

/// By key, the best kind of figure that any of its jobs has.
std::map<std::string, Kind> kinds_in(const results::NodeResults& node) {
  std::map<std::string, Kind> kinds;
  for (const JobResult& result : node.jobs) {
    Kind& kind = kinds.try_emplace(result.job.key, Kind::none).first->second;
    for (const Figure& figure : result.figures) kind = std::min(kind, kind_of(figure, result.job));
  }
  return kinds;
}

void add_jobs(Gathered& gathered, const results::Run& run, const fs::path& root, TeamPlaces& teams) {
  const std::map<std::string, Kind> kinds = kinds_in(run.node);
  const JobResult* first_rank = nullptr;
  std::size_t place = 0;
  for (const JobResult& result : run.node.jobs) {
    if (result.job.rank == 0) first_rank = &result;
    const bool is_one_process = is_workload(result.job) && result.job.is_joined();
    const bool shares = result.job.is_joined() && !is_one_process && first_rank != nullptr && result.return_code() == 0;
    Process process = process_of(shares ? with_shared_figures(result, *first_rank) : result, kinds.at(result.job.key),
                                 run.node.inventory);
    const fs::path events = run.record.node_folder(root) / result.job.folder / "events.jsonl";
    if (!process.failure.empty()) process.failure = fmt::format("{}: {}", events.string(), process.failure);
    // However small a share of the jobs it is, a result that is cut off must not pass.
    if (!result.finished()) gathered.problems.push_back(process.failure);
    if (!is_one_process || result.job.rank == 0 || first_rank == nullptr) place = gathered.processes.size();
    if (const auto& team = result.job.team; team && is_one_process) {
      place = teams.try_emplace({team->step, team->group}, place).first->second;
    }
    if (place < gathered.processes.size()) {
      add_rank(gathered.processes[place], std::move(process));
    } else {
      gathered.processes.push_back(std::move(process));
    }
    if (is_workload(result.job) && result.job.is_on_cpu()) add_once(gathered.notes, "benchmarks ran on the CPU");
  }
}

/// After its jobs, which are those from `first` on.
void add_record(Gathered& gathered, const results::RunRecord& record, std::size_t first) {
  for (const results::Skip& skip : results::skips_in(record)) {
    gathered.skipped.push_back({.name = skip.key, .reason = skip.reason, .uncounted_weight = skip.weight});
  }
  std::vector<std::string> changes = results::changes_in(record);
  const auto own = std::span(gathered.processes).subspan(first);
  if (changes.empty() || std::ranges::count(own, Source::own_workload, &Process::source) == 0) return;
  constexpr std::size_t most_named = 3;
  const std::string more = changes.size() > most_named ? fmt::format(" and {} more", changes.size() - most_named) : "";
  changes.resize(std::min(changes.size(), most_named));
  add_once(gathered.notes, fmt::format("the suite was changed or cut ({}{}), so this Score compares only with one of "
                                       "the same changes",
                                       join(changes, ", "), more));
}

void require_whole(Gathered& gathered, const results::RunRecord& record, bool has_jobs, const fs::path& root) {
  if (record.state == results::RunState::running) {
    gathered.problems.push_back(root.string() + ": the run was killed, or is still going");
  } else if (!has_jobs) {
    gathered.problems.push_back(root.string() + ": the run has no jobs");
  }
}

}  // namespace

void add_own_run(Gathered& gathered, const results::Run& run, const fs::path& root) {
  const std::size_t before = gathered.processes.size();
  TeamPlaces teams;
  add_jobs(gathered, run, root, teams);
  add_record(gathered, run.record, before);
  require_whole(gathered, run.record, !run.node.jobs.empty(), root);
}

void add_fleet_run(Gathered& gathered, const results::RunRecord& fleet, const fs::path& root) {
  const std::size_t before = gathered.processes.size();
  TeamPlaces teams;
  for (std::size_t place = 0; place < fleet.nodes.size(); ++place) {
    try {
      const results::NodeRun node = results::load_node(root, fleet, place);
      if (node.absence) {
        gathered.problems.push_back(
            fmt::format("{}: {}", node_folder(root, fleet, place).string(), absence_text(*node.absence)));
      }
      add_jobs(gathered, node.run, root, teams);
    } catch (const InputError& error) {
      gathered.problems.emplace_back(error.what());
    }
  }
  add_record(gathered, fleet, before);
  require_whole(gathered, fleet, gathered.processes.size() > before, root);
}

std::vector<const PlannedJob*> jobs_without_rate(const results::NodeResults& node) {
  const std::map<std::string, Kind> kinds = kinds_in(node);
  const auto has_rate = [](const auto& device) {
    return std::ranges::any_of(device.second, [](double rate) { return rate > 0; });
  };
  std::vector<const PlannedJob*> jobs;
  for (const JobResult& result : node.jobs) {
    if (result.job.weight.value_or(0) == 0 || result.return_code() != 0) continue;
    const Process process = process_of(result, kinds.at(result.job.key), node.inventory);
    const bool is_hole =
        process.rates.empty() ? !process.failure.empty() : std::ranges::none_of(process.rates, has_rate);
    if (is_hole) jobs.push_back(&result.job);
  }
  return jobs;
}

}  // namespace gpuvet::score
