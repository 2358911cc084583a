#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "judge/outliers/outliers.hpp"

namespace gpuvet::judge::fleet {

/// Places in Fleet::nodes.
using Nodes = std::vector<std::size_t>;

/// The part of a metric that has neither a rank nor a GPU.
inline constexpr int whole_node = -1;

/// One column of speeds.
struct Speed {
  /// A place in Fleet::metrics.
  std::size_t metric;
  const std::vector<double>* values;
  /// 1 if higher is better, else -1.
  double sign;
  int part;
  /// The same for metrics that restate one reading, as a time and the rate that is made from it do.
  std::size_t reading;

  /// The logarithm of the speed, so that differences are ratios and more is faster. NaN if there is no measurement.
  double log_of(double value) const {
    return value > 0 && std::isfinite(value) ? sign * std::log(value) : std::numeric_limits<double>::quiet_NaN();
  }
  double log_at(std::size_t node) const { return log_of((*values)[node]); }
  double value_of(double log) const { return std::exp(sign * log); }
};

/// One quantity, on each rank or GPU.
using Series = std::vector<Speed>;

/// The speeds of one key that one kind of hardware limits.
struct Test {
  /// A place in Table::keys.
  std::size_t key;
  Domain domain;
  /// Its values are not the metrics' own, but the mean of the slowest quarter of their samples.
  bool is_slow_quarter;
  std::vector<Series> series = {};
  /// A check's one short look at the host. It differs by some 10% between runs, though a few nodes may well agree.
  bool is_glimpse = false;
};

/// A fleet in an order that does not depend on how it was written, with its speeds sorted into tests.
class Table {
 public:
  Table(const results::Fleet& fleet, const std::vector<results::NodeDetails>& details,
        const std::vector<BenchmarkSpec>& catalogue, const SampleReader& samples);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  const results::Fleet& fleet() const { return *fleet_; }
  /// By name.
  const Nodes& nodes() const { return nodes_; }
  /// Places in Fleet::metrics, by name.
  const std::vector<std::size_t>& metrics() const { return metrics_; }
  const std::vector<MetricKind>& kinds() const { return kinds_; }
  const std::vector<std::string>& keys() const { return keys_; }
  const std::vector<Test>& tests() const { return tests_; }
  /// By the name of a metric without its rank, those that the nodes gave it. With several, it is not judged.
  const std::map<std::string, std::set<std::string>>& units() const { return units_; }

  const results::NodeDetails& details(std::size_t node) const;
  std::optional<std::size_t> metric_named(const std::string& name) const;
  /// A place in `keys`; none for a metric that is not judged.
  std::optional<std::size_t> key_of(std::size_t metric) const { return key_of_[metric]; }
  /// As MetricKind::gpu, but put right by the node's plan, in which a test may have skipped a GPU.
  std::optional<int> gpu_of(std::size_t node, std::size_t metric) const;
  /// What the value would be without its few slowest samples, if those made it much worse.
  std::optional<double> without_stalls(std::size_t node, std::size_t metric) const;

  /// With the node's name; with a GPU's name, UUID and serial as far as they are known.
  Finding finding(std::size_t node, std::optional<int> gpu, Status status, std::string code, std::string check) const;
  /// "GPU 3", by the number that nvidia-smi shows.
  std::string gpu_name(std::size_t node, int gpu) const;
  /// "GPUs 0, 3" for several.
  std::string gpus_name(std::size_t node, const std::vector<int>& gpus) const;

 private:
  using Columns = std::map<std::size_t, std::vector<double>>;

  void sort_nodes();
  void list_keys();
  void add_samples(std::size_t node, results::NodeSamples samples);
  void add_second_measurement(std::size_t metric);
  void list_tests();

  const results::Fleet* fleet_;
  const std::vector<results::NodeDetails>* details_;
  Nodes nodes_;
  std::vector<std::size_t> metrics_;
  std::vector<MetricKind> kinds_;
  std::vector<std::string> keys_;
  std::vector<std::optional<std::size_t>> key_of_;
  std::vector<Test> tests_;
  std::map<std::string, std::set<std::string>> units_;
  /// By metric, where check measured some node twice: the better value.
  Columns best_of_two_;
  Columns slow_quarters_;
  /// By node and metric.
  std::map<std::pair<std::size_t, std::size_t>, double> without_stalls_;
};

/// "a, b and 3 more".
std::string some_of(const std::vector<std::string>& names, std::size_t shown = 3);
/// "12%" for a speed whose logarithm is 0.128 too low.
std::string slowness_text(double deficit);

}  // namespace gpuvet::judge::fleet
