#include "workers/torch/procurement/training_run.hpp"

#include <numeric>

#include "workers/torch/core/autocast.hpp"
#include "workers/torch/engine/trainer.hpp"

namespace gpuvet::ml {

TrainingRun::TrainingRun(RunSetup setup, Collectives& ranks)
    : setup_(std::move(setup)),
      weights_({.device = setup_.device, .type = setup_.precision.weights, .channels_last = true}),
      replay_(setup_.device.is_cuda(), [this] { work(); }) {
  weights_.mode().fused = true;
  at::Generator generator = at::globalContext().defaultGenerator(setup_.device);
  generator.set_current_seed(setup_.seed);
  phases_ = setup_.objective->build(Scope(weights_), setup_.config, ranks);

  const bool scales_loss = setup_.precision.autocast.value_or(setup_.precision.weights) == at::kHalf;
  for (const Phase& phase : phases_) {
    const std::vector<Tensor> parameters = weights_.parameters(phase.trains);
    start_from_first_rank(ranks, parameters, weights_, setup_.seed);
    const auto make = setup_.is_sharded ? sharded_learner : replicated_learner;
    learners_.push_back(make(parameters, setup_.training, scales_loss, ranks));
    steps_in_round_ = std::lcm(steps_in_round_, phase.period);
  }
  batch_ = setup_.objective->batch(setup_.config, setup_.batch_size, weights_.placement());
  losses_ = at::zeros({std::ssize(phases_)}, at::dtype(at::kFloat).device(setup_.device));
  learning_rate_ = at::zeros({}, losses_.options());
}

void TrainingRun::take_round() {
  if (const double rate = setup_.schedule(steps_); rate != std::exchange(last_rate_, rate)) {
    learning_rate_.fill_(rate);
    for (const auto& learner : learners_) learner->set_learning_rate(rate);
  }
  replay_();
  steps_ += steps_in_round_;
}

double TrainingRun::loss() const { return losses_.sum().item<double>(); }

void TrainingRun::work() {
  for (int step = 1; step <= steps_in_round_; ++step) {
    for (std::size_t phase = 0; phase < phases_.size(); ++phase) {
      if (step % phases_[phase].period == 0) train(phase);
    }
  }
}

void TrainingRun::train(std::size_t phase) {
  const Phase& what = phases_[phase];
  const Tensor loss = [&] {
    std::optional<Autocast> autocast;
    if (setup_.precision.autocast) autocast.emplace(setup_.device.type(), *setup_.precision.autocast);
    return what.assess(batch_).loss;
  }();
  // A loss may pass through another phase's network, whose gradients would be wasted work.
  const std::vector<Tensor> own = weights_.parameters(what.trains);
  const auto inputs = phases_.size() > 1 ? std::optional<at::TensorList>(own) : std::nullopt;
  learners_[phase]->learn(loss, [&](const Tensor& scaled) { scaled.backward({}, std::nullopt, false, inputs); });

  const at::NoGradGuard no_gradients;
  if (what.update) what.update(learning_rate_);
  losses_[static_cast<int64_t>(phase)].copy_(loss);
}

}  // namespace gpuvet::ml
