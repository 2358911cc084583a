#pragma once

#include "workers/torch/core/model.hpp"
#include "workers/torch/engine/loss_scale.hpp"

namespace gpuvet::ml {

/// SuperBench's rate. With random labels nothing is to be learnt, and it keeps the weights near their start.
inline constexpr double default_learning_rate = 1e-5;

/// "sgd", "adamw" or "adam".
Recipe recipe_named(const std::string& name);

struct Training {
  Recipe recipe = Recipe::sgd;
  double learning_rate = default_learning_rate;
  /// Of SGD; 0 is none.
  double momentum = 0.9;
  /// Unset, the recipe's.
  std::optional<double> weight_decay = {};
  /// Of Adam.
  double beta1 = 0.9;
};

/// SGD has Nesterov momentum and weight decay 1e-4; AdamW has PyTorch's defaults, and Adam those less the decay.
class Optimizer {
 public:
  Optimizer(std::vector<Tensor> parameters, Training training, bool fused, bool scales_loss);

  /// It holds for a graph of step() too, if the first call came before the capture.
  void set_learning_rate(double rate);
  void clear_gradients() const;
  /// What to run the backward pass from.
  Tensor scaled(const Tensor& loss) const { return scale_ ? scale_->scaled(loss) : loss; }
  void step();
  /// For gradients that are not scaled. Nothing changes if `skip`, a float32 scalar on the device, is defined and 1.
  void step_unless(const Tensor& skip);
  /// Less those that were left out. It waits for the device.
  int64_t steps_taken() const { return fused_ ? device_steps_.item<int64_t>() : host_steps_; }

 private:
  struct Group;
  std::vector<Group> groups() const;
  void fused_step(const Group& group, const Tensor& skip) const;
  void plain_sgd(const Group& group) const;
  void plain_adam(const Group& group) const;

  std::vector<Tensor> parameters_;
  Training training_;
  bool fused_;
  std::vector<Tensor> first_moments_;
  std::vector<Tensor> second_moments_;
  /// The fused kernels count on the device, where a graph can.
  Tensor device_steps_;
  Tensor device_rate_;
  int64_t host_steps_ = 0;
  std::optional<LossScale> scale_;
};

}  // namespace gpuvet::ml
