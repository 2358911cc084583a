#pragma once

#include "workers/torch/procurement/training_run.hpp"

namespace gpuvet::ml {

/// How milabench trains a network.
struct Regimen {
  Training training;
  /// Given the rate of `training`, and the samples in a step of all ranks.
  std::function<Schedule(double rate, int64_t global_batch)> schedule;
  bool tunes_cudnn = false;
};

/// One of the 25 benchmarks of milabench v0.0.10.
struct ScoredWorkload {
  enum class Plan {
    each_gpu,
    data_parallel,
    sharded,
    /// The ranks divide one batch.
    one_batch
  };

  std::string name;
  Objective objective;
  int64_t batch_size = 1;
  /// One of scored_precisions().
  std::string precision;
  Regimen regimen;
  Plan plan = Plan::each_gpu;
  /// What its rate counts, in the plural.
  std::string items;
};

const std::vector<ScoredWorkload>& scored_workloads();
std::vector<std::string> scored_precisions();

/// As its parameters say, which are `config`.
RunSetup setup_of(const ScoredWorkload& workload, const Config& config, at::Device device, int ranks);
/// The samples in a step of all ranks.
int64_t global_batch(const ScoredWorkload& workload, const Config& config, int ranks);

}  // namespace gpuvet::ml
