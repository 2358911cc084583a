#pragma once

#include "workers/torch/collectives/collectives.hpp"
#include "workers/torch/engine/optimizer.hpp"

namespace gpuvet::ml {

/// Turns losses into changes of some parameters, alike on all ranks.
class Learner {
 public:
  Learner() = default;
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  /// Runs `backward` on the loss, perhaps scaled, and takes a step. It leaves no gradients, and a graph can capture it.
  virtual void learn(const Tensor& loss, const std::function<void(const Tensor&)>& backward) = 0;
  /// As Optimizer's.
  virtual void set_learning_rate(double rate) = 0;
  virtual int64_t steps_taken() const = 0;
};

/// Every rank holds all gradients and all of the optimizer's state.
std::unique_ptr<Learner> replicated_learner(const std::vector<Tensor>& parameters, Training training, bool scales_loss,
                                            Collectives& ranks);

/// ZeRO's second stage: every rank holds the weights, but only its share of the gradients, of the optimizer's state and
/// of the float32 values that are trained. The parameters move to new memory, so older views of them go stale.
std::unique_ptr<Learner> sharded_learner(const std::vector<Tensor>& parameters, Training training, bool scales_loss,
                                         Collectives& ranks);

}  // namespace gpuvet::ml
