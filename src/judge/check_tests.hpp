#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/units.hpp"
#include "machine/inventory.hpp"
#include "protocol/plan.hpp"

namespace gpuvet::judge {

/// What a figure says something about, which decides its limit and its likely causes. `coverage` is how much a search
/// for wrong answers reached.
enum class Part { compute, sm, memory, host_link, peer_link, launch, host, coverage };

/// One figure that `check` judges.
struct Gauge {
  /// Names its floor in the reference data.
  std::string id;
  std::string label;
  /// As a shell wildcard.
  std::string metric;
  Part part;
  /// For compute, the key in Expectation::per_clock.
  std::string arithmetic = {};
};

enum class Scope { each_gpu, each_gpu_in_turn, all_gpus, host };

/// One benchmark as `check` runs it.
struct CheckTest {
  std::string key;
  Scope scope;
  /// No GPU passes without it.
  bool essential;
  /// For one GPU, without the worker's start.
  Seconds work;
  Json parameters;
  std::vector<Gauge> gauges;
  /// If not zero, `max_time` and so `work` may shrink to this, to fit a small budget.
  Seconds least_work{0};
  /// It loads a large library, which from a slow disk takes longer than any budget without anything being wrong.
  bool slow_to_start = false;
  /// It takes nearly all free memory, which could end another process's work.
  bool needs_gpu_alone = false;

  std::string benchmark() const { return key.substr(0, key.find(':')); }
  bool takes_turns() const { return scope == Scope::each_gpu_in_turn || scope == Scope::all_gpus; }
  /// The key of its second measurement.
  std::string key_again() const { return key + (key == benchmark() ? ":again" : "-again"); }
};

/// The most telling first.
std::vector<CheckTest> check_tests();

/// The UUIDs of the GPUs that the test applies to, or one empty UUID for the host. Empty if it does not apply.
std::vector<std::string> subjects_of(const CheckTest& test, const machine::Inventory& inventory);

/// Whether a check's job measures that part, alone or with others.
bool is_given(const PlannedJob& job, const std::string& uuid);

}  // namespace gpuvet::judge
