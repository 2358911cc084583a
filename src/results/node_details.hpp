#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "protocol/catalogue.hpp"
#include "results/fleet.hpp"
#include "results/job_result.hpp"

namespace gpuvet::results {

/// What could not be read is empty.
struct GpuDetails {
  std::string model;
  std::string uuid = {};
  std::string serial = {};
  /// The number that nvidia-smi shows.
  std::optional<int> index = {};
};

/// A file that is there and cannot be read.
struct UnreadFile {
  /// Empty if only the cause says which.
  std::string file;
  std::string cause;

  std::string text() const { return file.empty() ? cause : file + ": " + cause; }
};

UnreadFile unread_file(const InputError& error);

/// What a node's folder says beside its metrics. All is empty for a node that has no folder.
struct NodeDetails {
  /// By rank. From our inventory.json, or else from sys_info.json.
  std::vector<GpuDetails> gpus = {};
  /// Those of the node: driver, cuda, kernel, cpu_model, product, ofed and fabric_manager.
  /// As "<name>:<rank>", those of a GPU: gpu_model, serial, vbios, gsp_firmware, pcie_generation, pcie_width,
  /// power_limit_w, ecc, max_sm_clock_mhz and max_memory_clock_mhz. As "<name>:<adapter>": ib_firmware and ib_rate.
  /// What is not known is left out.
  std::map<std::string, std::string> settings = {};
  /// Of our own runs: "check", "run", "exec" or "benchmark run".
  std::string command = {};
  /// For each key that our own run planned, the GPU of each job, in the order of the metrics' ":<i>". It is a place
  /// in `gpus`, or none for a job that was not given just one.
  std::map<std::string, std::vector<std::optional<int>>> job_gpus = {};
  /// In a fleet's run, the keys that have a job which did not keep to this node.
  std::set<std::string> shared_keys = {};
  /// The run's own verdict: "pass", "warn", "incomplete" or "fail". In a fleet's run, that of `findings`.
  std::string verdict = {};
  /// This node's findings there whose status is warn, error or fail, as verdict.json has them.
  std::vector<Json> findings = {};
  /// Those of a fleet's run that are about no one node, such as a link's. Only the run's first node has them.
  std::vector<Json> run_findings = {};
  std::vector<UnreadFile> problems = {};
};

/// It reads a few small files, and never throws for what they hold.
NodeDetails read_details(const FleetNode& node);
/// One for each node, in the fleet's order.
std::vector<NodeDetails> read_details(const Fleet& fleet);
/// Of a node whose run is loaded already. It has no command and no verdict.
NodeDetails details_of(const machine::Inventory& inventory, const std::vector<JobResult>& jobs, const fs::path& folder);

/// Whether its figures and its return code are its node's alone: it has no team, and calls on no hostfile's nodes.
bool keeps_to_its_node(const PlannedJob& job);
/// Takes away each node's values of its `shared_keys`, and the metrics that then have none.
void drop_shared_metrics(Fleet& fleet, const std::vector<NodeDetails>& details);

/// The readings behind one metric. Only our own events give the unit and the direction.
struct MetricSamples {
  /// In the order taken. It may be empty.
  std::vector<double> values;
  std::string unit = {};
  Better better = Better::neither;
};

/// By the metric's full name, as the summary has it.
using NodeSamples = std::map<std::string, MetricSamples>;

/// From each job's events.jsonl, or else its results.json; of one key, or of all. It reads every such file, so ask for
/// one node at a time and keep little. What cannot be read is left out, as is a metric that is reduced over ranks.
NodeSamples read_samples(const FleetNode& node, const std::optional<std::string>& key = {});
NodeSamples read_samples(const FleetNode& node, const std::set<std::string>& keys);

}  // namespace gpuvet::results
