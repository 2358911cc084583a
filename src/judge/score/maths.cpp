#include "judge/score/maths.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/stats.hpp"
#include "base/text.hpp"

namespace gpuvet::score {
namespace {

void append(std::vector<double>& to, const std::vector<double>& more) { to.insert(to.end(), more.begin(), more.end()); }

void add_rates(Row& row, std::span<const Process> processes) {
  std::vector<double> pool;
  std::map<std::string, std::vector<double>> by_device;
  for (const Process& process : processes) {
    for (const auto& [device, rates] : process.rates) {
      append(pool, rates);
      if (!device.empty()) append(by_device[device], rates);
    }
  }
  const auto all = trimmed(std::move(pool));
  if (!all) return;
  row.perf = all->mean;
  row.rate_median = all->median;
  if (all->mean > 0) {
    row.std_ratio = all->deviation / all->mean;
    row.sem_ratio = all->standard_error / all->mean;
  }
  double sum = 0;
  for (auto& [device, rates] : by_device) {
    if (const auto own = trimmed(std::move(rates))) sum += row.per_gpu_mean[device] = own->mean;
  }
  row.score = (sum > 0 ? sum : all->mean) * (1 - (static_cast<double>(row.fail) / row.n));
}

void add_usage(Row& row, std::span<const Process> processes) {
  std::map<std::string, results::BusySamples> gpus;
  for (const Process& process : processes) {
    row.peak_memory_mib = std::max(row.peak_memory_mib, process.peak_memory_mib);
    for (const auto& [device, samples] : process.gpus) {
      append(gpus[device].used_mib, samples.used_mib);
      append(gpus[device].watts, samples.watts);
    }
  }
  std::vector<double> watts;
  for (const auto& [device, samples] : gpus) {
    if (const auto used = trimmed(samples.used_mib)) {
      row.peak_memory_mib = std::max(row.peak_memory_mib.value_or(used->max), used->max);
    }
    if (const auto power = trimmed(samples.watts)) watts.push_back(power->median);
  }
  if (!watts.empty()) row.median_watt = mean(watts);
}

std::string distinct(std::span<const Process> processes, std::string Process::* field) {
  std::set<std::string> texts;
  for (const Process& process : processes) texts.insert(process.*field);
  texts.erase("");
  return join({texts.begin(), texts.end()}, "; ");
}

}  // namespace

std::optional<Trimmed> trimmed(std::vector<double> values) {
  constexpr std::size_t fewest_to_trim = 5;
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  std::span<const double> kept = values;
  if (kept.size() >= fewest_to_trim) kept = kept.subspan(1, kept.size() - 2);
  // The wider type cannot overflow, whatever finite values a file holds.
  const auto count = static_cast<long double>(kept.size());
  const long double centre = std::accumulate(kept.begin(), kept.end(), 0.0L) / count;
  long double squares = 0;
  for (const double value : kept) squares += (value - centre) * (value - centre);
  return Trimmed{.mean = static_cast<double>(centre),
                 .deviation = static_cast<double>(std::sqrt(squares / count)),
                 .standard_error = static_cast<double>(std::sqrt(squares) / count),
                 .median = median(kept),
                 .max = kept.back()};
}

Row row_of(std::span<const Process> processes) {
  Row row{.name = processes.front().benchmark,
          .n = static_cast<int>(processes.size()),
          .metric = distinct(processes, &Process::metric),
          .unit = distinct(processes, &Process::unit)};
  for (const Process& process : processes) {
    if (!process.failure.empty()) row.failures.push_back(process.failure);
    row.weight = std::max(row.weight, process.weight);
    row.ngpu = std::max(row.ngpu, process.ngpu);
  }
  std::ranges::sort(row.failures);
  row.fail = static_cast<int>(row.failures.size());
  add_rates(row, processes);
  add_usage(row, processes);
  return row;
}

std::optional<double> overall_score(std::span<const Term> terms, Formula formula) {
  long double logs = 0;
  long double weights = 0;
  for (const auto& [score, weight] : terms) {
    weights += weight;
    // Under both formulas a benchmark with no rate adds only its weight.
    if (!score || weight == 0) continue;
    logs += static_cast<long double>(weight) * (formula == Formula::classic ? std::log(*score) : std::log1p(*score));
  }
  if (weights == 0) return std::nullopt;
  return static_cast<double>(std::exp(logs / weights));
}

}  // namespace gpuvet::score
