#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "judge/outliers/metric_kind.hpp"
#include "judge/verdict.hpp"
#include "results/fleet.hpp"
#include "results/node_details.hpp"

namespace gpuvet::judge {

/// What is usual for one speed in one group. All are missing for other metrics, and where too few nodes have it.
struct Norm {
  /// The median, in the metric's unit.
  double centre = results::missing;
  /// A robust standard deviation, as a share of the centre.
  double spread = results::missing;
  /// The value on the slow side up to which a reading never counts against a part. One beyond it need not fail it.
  double limit = results::missing;
};

/// Nodes of like hardware, which are compared with each other.
struct PeerGroup {
  /// "8 x NVIDIA H200", "group 2" or "all nodes".
  std::string name;
  /// Whether inventories say that they are alike, and not just their figures.
  bool is_from_inventory = false;
  /// Places in Fleet::nodes, in the order of their names.
  std::vector<std::size_t> nodes = {};
  /// One for each of Fleet::metrics.
  std::vector<Norm> norms = {};
};

/// How one node did in one key.
struct KeyStanding {
  /// `unchecked` if nothing of it could be judged.
  Status status = Status::unchecked;
  /// The speed of its slowest part against the group's, as the median over that part's metrics: -0.12 is 12% slow.
  /// Where a finding is about only some of them, the median over those. Missing if no speed was compared.
  double deviation = results::missing;
  /// That part, if it is a GPU: as MetricKind::gpu.
  std::optional<int> gpu = {};
};

struct NodeStanding {
  /// A place in Outliers::groups.
  std::size_t group = 0;
  /// The worst of its findings.
  Status status = Status::unchecked;
  /// One for each of Outliers::keys.
  std::vector<KeyStanding> keys = {};
};

struct Outliers {
  /// Worst first. It has the fleet's problems, and at least one finding for each node. `subject` is the part alone,
  /// such as "GPU 5" or "node"; `detail.metrics`, where there is one, names the metrics behind a finding.
  Verdict verdict;
  /// One for each of Fleet::metrics.
  std::vector<MetricKind> kinds;
  /// The keys that have something to judge, sorted. Check's second measurements count under their first's key.
  std::vector<std::string> keys;
  /// The largest first.
  std::vector<PeerGroup> groups;
  /// One for each of Fleet::nodes.
  std::vector<NodeStanding> nodes;
};

/// Such as results::read_samples. It is called once for each node.
using SampleReader = std::function<results::NodeSamples(const results::FleetNode&)>;

/// Judges each node against its like, as docs/outliers.md describes. `details` has one for each node, or is empty.
/// The order of the nodes and of the metrics plays no part.
Outliers find_outliers(const results::Fleet& fleet, const std::vector<results::NodeDetails>& details,
                       const std::vector<BenchmarkSpec>& catalogue, const SampleReader& samples = {});

}  // namespace gpuvet::judge
