#pragma once

#include "workers/torch/collectives/gradient_buckets.hpp"
#include "workers/torch/engine/optimizer.hpp"
#include "workers/torch/engine/replay.hpp"
#include "workers/torch/engine/setup.hpp"

namespace gpuvet::ml {

class Laps;

struct Batch {
  Input input;
  /// [batch] class numbers.
  Tensor labels;
};

/// The one training step of all models. Neither load() nor step() waits for the device.
class Trainer {
 public:
  /// With several ranks, all start from the weights of rank 0. `laps` is marked at the start of a step and after its
  /// forward pass, backward pass and optimizer.
  Trainer(Instance& instance, Training training, Collectives* ranks = nullptr, Laps* laps = nullptr);

  /// Every batch has the shape of the first.
  void load(const Batch& batch);
  void step() { replay_(); }

  /// Of the last step, until the next. The loss is float32.
  const Tensor& loss() const { return loss_; }
  const Tensor& logits() const { return logits_; }

 private:
  void work();
  void release();

  Instance& instance_;
  Laps* laps_;
  Optimizer optimizer_;
  std::optional<GradientBuckets> buckets_;
  Batch held_;
  Tensor loss_;
  Tensor logits_;
  Replay replay_;
};

/// The one inference step. It may share its instance with a Trainer.
class Predictor {
 public:
  explicit Predictor(Instance& instance);

  /// Every input has the shape of the first.
  void load(const Input& input) { instance_.stage(input, held_); }
  void step() { replay_(); }
  /// Of the last step, until the next.
  const Tensor& logits() const { return logits_; }

 private:
  Instance& instance_;
  Input held_;
  Tensor logits_;
  Replay replay_;
};

/// Gives every rank these parameters and the buffers of rank 0, and random numbers of its own from then on.
void start_from_first_rank(Collectives& ranks, const std::vector<Tensor>& parameters, const Weights& weights,
                           std::uint64_t seed);

/// Cross-entropy in float32, with that of the auxiliary heads.
Tensor loss_of(const Output& output, const Tensor& labels);

}  // namespace gpuvet::ml
