#include "judge/outliers/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <compare>
#include <numeric>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "judge/outliers/statistics.hpp"

namespace gpuvet::judge::fleet {
namespace {

using results::is_missing;

std::vector<std::size_t> places(std::size_t count) {
  std::vector<std::size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

const std::string& judged_key(const MetricKind& kind) { return kind.first_key.empty() ? kind.key : kind.first_key; }

/// The stem, without the numbers of the GPUs in it.
std::string series_name(const MetricKind& kind) {
  if (kind.rank || !kind.gpu) return kind.stem;
  std::string name;
  for (const char c : kind.stem) {
    if (c < '0' || c > '9' || !(name.ends_with("gpu") || name.ends_with("gpu_"))) name += c;
  }
  return name;
}

/// The same for "x_time", "x_busbw" and "x_time_99".
std::string reading_name(const MetricKind& kind) {
  static constexpr std::array<std::string_view, 24> restatements{"_algbw",
                                                                 "_busbw",
                                                                 "_bw",
                                                                 "_ratio",
                                                                 "_throughput",
                                                                 "_time",
                                                                 "_times",
                                                                 "_step",
                                                                 "_avg",
                                                                 "_mean",
                                                                 "_min",
                                                                 "_max",
                                                                 "_50",
                                                                 "_90",
                                                                 "_95",
                                                                 "_99",
                                                                 "_95.0",
                                                                 "_99.0",
                                                                 "_99.9",
                                                                 "_tflops",
                                                                 "_mfu",
                                                                 "_token",
                                                                 "_tokens_per_second",
                                                                 "_weight"};
  std::string stem = kind.stem;
  // SuperBench's early releases put the quantity first.
  for (const std::string_view start : {"steptime_", "throughput_"}) {
    if (kind.metric.starts_with(start)) stem.erase(kind.stem.size() - kind.metric.size(), start.size());
  }
  std::string_view name = stem;
  for (;;) {
    const auto* found = std::ranges::find_if(restatements, [&](std::string_view end) { return name.ends_with(end); });
    if (found == restatements.end()) return fmt::format("{}:{}", name, kind.rank.value_or(whole_node));
    name.remove_suffix(found->size());
  }
}

}  // namespace

Table::Table(const results::Fleet& fleet, const std::vector<results::NodeDetails>& details,
             const std::vector<BenchmarkSpec>& catalogue, const SampleReader& samples)
    : fleet_(&fleet), details_(&details), nodes_(places(fleet.nodes.size())), metrics_(places(fleet.metrics.size())) {
  std::ranges::sort(metrics_, {}, [&](std::size_t metric) -> const std::string& { return fleet.metrics[metric].name; });
  sort_nodes();
  kinds_.reserve(fleet.metrics.size());
  for (const auto& metric : fleet.metrics) kinds_.push_back(metric_kind(metric.name, catalogue));
  // A suite may have a key of its own that ends in "again", with no first one.
  std::set<std::string> keys;
  for (const MetricKind& kind : kinds_) keys.insert(kind.key);
  for (MetricKind& kind : kinds_) {
    if (!keys.contains(kind.first_key)) kind.first_key.clear();
  }
  if (samples) {
    for (const std::size_t node : nodes_) add_samples(node, samples(fleet.nodes[node]));
  }
  for (MetricKind& kind : kinds_) {
    const auto given = units_.find(kind.stem);
    if (given != units_.end() && given->second.size() > 1) kind.role = MetricRole::note;
  }
  for (const std::size_t metric : metrics_) add_second_measurement(metric);
  list_keys();
  list_tests();
}

void Table::sort_nodes() {
  std::ranges::sort(nodes_, [&](std::size_t left, std::size_t right) {
    const auto by_name = fleet_->nodes[left].name <=> fleet_->nodes[right].name;
    if (by_name != 0) return by_name < 0;
    for (const std::size_t metric : metrics_) {
      const auto& values = fleet_->metrics[metric].values;
      if (const auto by_value = std::strong_order(values[left], values[right]); by_value != 0) return by_value < 0;
    }
    return false;
  });
}

std::optional<std::size_t> Table::metric_named(const std::string& name) const {
  const auto name_of = [&](std::size_t metric) -> const std::string& { return fleet_->metrics[metric].name; };
  const auto found = std::ranges::lower_bound(metrics_, name, {}, name_of);
  return found != metrics_.end() && name_of(*found) == name ? std::optional(*found) : std::nullopt;
}

void Table::add_samples(std::size_t node, results::NodeSamples samples) {
  for (auto& [name, one] : samples) {
    const auto metric = metric_named(name);
    if (!metric) continue;
    MetricKind& kind = kinds_[*metric];
    if (kind.unit.empty()) kind.unit = one.unit;
    if (!one.unit.empty()) units_[kind.stem].insert(one.unit);
    // What a program says of its own figure counts for more than a guess from the name.
    if (one.better != Better::neither && (kind.role == MetricRole::unknown || kind.role == MetricRole::speed)) {
      kind.better = one.better;
      kind.role = MetricRole::speed;
    }
    const double value = fleet_->metrics[*metric].values[node];
    if (kind.role != MetricRole::speed || !kind.first_key.empty() || is_missing(value)) continue;
    const auto summary = robust::summarise(std::move(one.values), kind.better);
    if (!summary) continue;
    slow_quarters_.try_emplace(*metric, fleet_->nodes.size(), results::missing).first->second[node] =
        summary->slow_quarter;
    const auto is_near = [&](double other) { return std::abs(other / value - 1) < 0.01; };
    if (is_near(summary->mean) && !is_near(summary->mean_without_stalls)) {
      without_stalls_[{node, *metric}] = summary->mean_without_stalls;
    }
  }
}

/// As in check, the better of the two stands.
void Table::add_second_measurement(std::size_t metric) {
  const MetricKind& kind = kinds_[metric];
  if (kind.first_key.empty() || kind.role != MetricRole::speed) return;
  const std::string stem = kind.first_key + kind.stem.substr(kind.key.size());
  for (const std::size_t node : nodes_) {
    const double again = fleet_->metrics[metric].values[node];
    if (!(again > 0)) continue;
    // Only the suspects may have been measured again, and then only the plan tells which they were.
    const auto& jobs = details(node).job_gpus;
    const auto first_jobs = jobs.find(kind.first_key);
    std::optional<int> rank = kind.rank;
    if (first_jobs != jobs.end() && first_jobs->second.size() > 1) {
      rank = std::ranges::find(first_jobs->second, gpu_of(node, metric)) - first_jobs->second.begin();
    } else if (rank) {
      const auto has = [&](const std::string& name, int at) {
        const auto column = metric_named(fmt::format("{}:{}", name, at));
        return column && !is_missing(fleet_->metrics[*column].values[node]);
      };
      int jobs_again = *rank;
      while (has(kind.stem, jobs_again)) ++jobs_again;
      if (has(stem, jobs_again)) continue;
    }
    const auto first = metric_named(rank ? fmt::format("{}:{}", stem, *rank) : stem);
    if (!first) continue;
    double& best = best_of_two_.try_emplace(*first, fleet_->metrics[*first].values).first->second[node];
    if (kind.better == Better::higher ? again <= best : again >= best) continue;
    best = again;
    if (const auto quarters = slow_quarters_.find(*first); quarters != slow_quarters_.end()) {
      quarters->second[node] = results::missing;
    }
  }
}

void Table::list_keys() {
  const auto is_judged = [](const MetricKind& kind) {
    return kind.role != MetricRole::note && kind.role != MetricRole::unknown;
  };
  std::set<std::string> keys;
  for (const MetricKind& kind : kinds_) {
    if (is_judged(kind)) keys.insert(judged_key(kind));
  }
  keys_.assign(keys.begin(), keys.end());
  key_of_.resize(kinds_.size());
  for (const std::size_t metric : metrics_) {
    const MetricKind& kind = kinds_[metric];
    if (is_judged(kind)) key_of_[metric] = std::ranges::lower_bound(keys_, judged_key(kind)) - keys_.begin();
  }
}

void Table::list_tests() {
  std::map<std::tuple<bool, std::size_t, Domain>, std::map<std::string, Series>> tests;
  std::map<std::string, std::size_t> readings;
  for (const std::size_t metric : metrics_) {
    const MetricKind& kind = kinds_[metric];
    if (kind.role != MetricRole::speed || !kind.first_key.empty()) continue;
    const auto best = best_of_two_.find(metric);
    Speed speed{.metric = metric,
                .values = best == best_of_two_.end() ? &fleet_->metrics[metric].values : &best->second,
                .sign = kind.better == Better::higher ? 1.0 : -1.0,
                .part = kind.gpu.value_or(kind.rank.value_or(whole_node)),
                .reading = readings.emplace(reading_name(kind), readings.size()).first->second};
    const std::string series = series_name(kind);
    tests[{false, *key_of_[metric], kind.domain}][series].push_back(speed);
    if (const auto quarters = slow_quarters_.find(metric); quarters != slow_quarters_.end()) {
      speed.values = &quarters->second;
      tests[{true, *key_of_[metric], kind.domain}][series].push_back(speed);
    }
  }
  const bool is_of_checks = std::ranges::count(*details_, "check", &results::NodeDetails::command) > 0;
  for (auto& [id, all_series] : tests) {
    const auto [is_slow_quarter, key, domain] = id;
    const bool is_glimpse = is_of_checks && (domain == Domain::host || domain == Domain::launch);
    if (is_glimpse && is_slow_quarter) continue;
    Test& test = tests_.emplace_back(Test{key, domain, is_slow_quarter, {}, is_glimpse});
    for (auto& [name, series] : all_series) test.series.push_back(std::move(series));
  }
}

const results::NodeDetails& Table::details(std::size_t node) const {
  static const results::NodeDetails no_details;
  return details_->empty() ? no_details : (*details_)[node];
}

std::optional<int> Table::gpu_of(std::size_t node, std::size_t metric) const {
  const MetricKind& kind = kinds_[metric];
  const results::NodeDetails& known = details(node);
  if (const auto jobs = known.job_gpus.find(kind.job_key); jobs != known.job_gpus.end()) {
    const auto job = static_cast<std::size_t>(kind.rank.value_or(0));
    const bool is_of_one_job = kind.rank ? job < jobs->second.size() : jobs->second.size() == 1;
    if (is_of_one_job && jobs->second[job]) return jobs->second[job];
  }
  const bool is_in_gpu =
      kind.domain == Domain::compute || kind.domain == Domain::memory || kind.domain == Domain::host_link;
  return !kind.gpu && is_in_gpu && known.gpus.size() == 1 ? 0 : kind.gpu;
}

std::optional<double> Table::without_stalls(std::size_t node, std::size_t metric) const {
  const auto found = without_stalls_.find({node, metric});
  return found == without_stalls_.end() ? std::nullopt : std::optional(found->second);
}

Finding Table::finding(std::size_t node, std::optional<int> gpu, Status status, std::string code,
                       std::string check) const {
  Finding made{.status = status,
               .code = std::move(code),
               .check = std::move(check),
               .node = fleet_->nodes[node].name,
               .subject = gpu ? gpu_name(node, *gpu) : "node"};
  if (const auto& gpus = details(node).gpus; gpu && *gpu < std::ssize(gpus)) {
    made.device = gpus[*gpu].uuid;
    made.serial = gpus[*gpu].serial;
  }
  return made;
}

std::string Table::gpu_name(std::size_t node, int gpu) const { return gpus_name(node, {gpu}); }

std::string Table::gpus_name(std::size_t node, const std::vector<int>& gpus) const {
  const auto& known = details(node).gpus;
  std::vector<std::string> numbers;
  numbers.reserve(gpus.size());
  for (const int gpu : gpus) {
    numbers.push_back(std::to_string(gpu < std::ssize(known) ? known[gpu].index.value_or(gpu) : gpu));
  }
  return (gpus.size() == 1 ? "GPU " : "GPUs ") + join(numbers, ", ");
}

std::string some_of(const std::vector<std::string>& names, std::size_t shown) {
  if (names.size() <= shown + 1) return join(names, ", ");
  const std::vector first(names.begin(), names.begin() + static_cast<std::ptrdiff_t>(shown));
  return fmt::format("{} and {} more", join(first, ", "), names.size() - shown);
}

std::string slowness_text(double deficit) { return fmt::format("{:.0f}%", -100 * std::expm1(-deficit)); }

}  // namespace gpuvet::judge::fleet
