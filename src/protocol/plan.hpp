#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace gpuvet {

/// One worker process on one node.
struct PlannedJob {
  /// The suite's key, `name` or `name:annotation`. It prefixes the job's metrics.
  std::string key;
  /// The name in the catalogue.
  std::string benchmark;
  /// Where its files go, relative to the node's folder: "benchmarks/<key>/rank<r>". Unique in a run.
  std::string folder;
  int rank = 0;
  int proc_num = 1;
  /// The UUID of the one GPU that the job is given, if any: the launcher hides the others from it.
  std::string device = {};
  /// Shell text that stands before the worker's command, with {proc_rank} and {proc_num} already replaced.
  std::string prefix = {};
  std::map<std::string, std::string> environment = {};
  /// Typed, with defaults filled in.
  Json parameters = Json::object();
  std::optional<double> timeout_s = {};
  /// In a score; none if the suite gave none.
  std::optional<double> weight = {};

  bool operator==(const PlannedJob&) const = default;
};

enum class Order {
  together,        ///< All start at once, and get `go` when all are ready.
  in_turn,         ///< Each starts when the one before it has ended.
  measure_in_turn  ///< All start at once, so that their set-up overlaps; each gets `go` when none other is measuring.
};

struct Stage {
  Order order = Order::together;
  std::vector<PlannedJob> jobs;

  bool operator==(const Stage&) const = default;
};

/// Stages that run one after another. A run is a series of rounds, each planned from the results before it.
using Round = std::vector<Stage>;

/// "benchmarks/<key>/rank<r>"
std::string job_folder(const std::string& key, int rank);

Json to_json(const Round& round);
/// Throws InputError, also for a job folder that leads out of the node's.
Round round_from_json(const Json& stages);

}  // namespace gpuvet
