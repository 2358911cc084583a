#pragma once

#include "workers/torch/core/objective.hpp"
#include "workers/torch/engine/replay.hpp"
#include "workers/torch/engine/setup.hpp"
#include "workers/torch/procurement/learner.hpp"

namespace gpuvet::ml {

/// The learning rate of a step, from 0.
using Schedule = std::function<double(int64_t step)>;

struct RunSetup {
  const Objective* objective = nullptr;
  Config config;
  at::Device device = at::kCPU;
  Precision precision;
  Training training;
  Schedule schedule;
  /// What Objective::batch is asked for.
  int64_t batch_size = 1;
  bool is_sharded = false;
  std::uint64_t seed = 0;
};

/// An objective's network, trained again and again on one random batch that stays on the device.
class TrainingRun {
 public:
  /// Throws InputError.
  TrainingRun(RunSetup setup, Collectives& ranks);

  /// The fewest steps in which every phase has its turn.
  int steps_in_round() const { return steps_in_round_; }
  /// Queues that many, on a GPU as one graph.
  void take_round();

  // These wait for the device.
  /// The phases' last losses, added up.
  double loss() const;
  /// Of the steps so far, those that changed nothing because their gradients overflowed.
  int64_t steps_left_out() const { return steps_ - learners_.front()->steps_taken(); }

  const Weights& weights() const { return weights_; }
  const std::vector<Tensor>& batch() const { return batch_; }

 private:
  void work();
  void train(std::size_t phase);

  RunSetup setup_;
  Weights weights_;
  std::vector<Phase> phases_;
  /// One for each phase.
  std::vector<std::unique_ptr<Learner>> learners_;
  std::vector<Tensor> batch_;
  Tensor losses_;
  Tensor learning_rate_;
  std::optional<double> last_rate_;
  int steps_in_round_ = 1;
  int64_t steps_ = 0;
  Replay replay_;
};

}  // namespace gpuvet::ml
