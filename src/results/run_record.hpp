#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "protocol/plan.hpp"

namespace gpuvet::results {

/// Readers skip what they do not know, so additions do not raise it.
inline constexpr int run_format = 1;

/// A run that was killed outright stays `running`.
enum class RunState { running, complete, interrupted };

/// run.json: what was asked for, and how far it got.
struct RunRecord {
  /// The release of gpuvet that began the run.
  std::string version;
  /// "check", "check --drill", "run", "exec" or "benchmark run".
  std::string command;
  /// The command's own, for judging the run again.
  Json options = Json::object();
  std::string node;
  std::uint64_t seed = 0;
  double start_time = 0;
  RunState state = RunState::running;
  std::vector<Round> rounds = {};

  /// As in SuperBench, `exec` has no nodes/ level.
  bool is_flat() const { return command == "exec"; }
  bool is_drill() const { return command == "check --drill"; }
  /// Where the node's files are, in the run folder `root`.
  fs::path node_folder(const fs::path& root) const { return is_flat() ? root : root / "nodes" / node; }
};

/// Different at each call, and below 2^53.
std::uint64_t fresh_seed();

void write_record(const fs::path& root, const RunRecord& record);
/// Throws InputError if `root` is not a run folder, or is one of a later format.
RunRecord read_record(const fs::path& root);

}  // namespace gpuvet::results
