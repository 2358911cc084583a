#include "workers/torch/engine/trainer.hpp"

#include "workers/torch/engine/laps.hpp"

namespace gpuvet::ml {

Tensor loss_of(const Output& output, const Tensor& labels) {
  Tensor loss = at::cross_entropy_loss(output.logits.to(at::kFloat), labels);
  for (const AuxiliaryHead& head : output.auxiliary) {
    loss = loss + (head.weight * at::cross_entropy_loss(head.logits.to(at::kFloat), labels));
  }
  return loss;
}

void start_from_first_rank(Collectives& ranks, const std::vector<Tensor>& parameters, const Weights& weights,
                           std::uint64_t seed) {
  for (const Tensor& tensor : parameters) ranks.broadcast(tensor.detach());
  for (const Tensor& tensor : weights.buffers()) ranks.broadcast(tensor);
  // Ranks must not drop the same values.
  at::Generator generator = at::globalContext().defaultGenerator(weights.placement().device);
  generator.set_current_seed(seed + 1 + static_cast<std::uint64_t>(ranks.rank()));
}

Trainer::Trainer(Instance& instance, Training training, Collectives* ranks, Laps* laps)
    : instance_(instance),
      laps_(laps),
      optimizer_(instance.weights().parameters(), training, instance.setup().engine == Engine::graph,
                 instance.setup().precision.autocast == at::kHalf),
      replay_(instance.setup().captures(), [this] { work(); }, [this] { release(); }) {
  if (ranks == nullptr || ranks->size() == 1) return;
  start_from_first_rank(*ranks, instance.weights().parameters(), instance.weights(), instance.setup().seed);
  buckets_.emplace(*ranks, instance.weights().parameters());
}

void Trainer::load(const Batch& batch) {
  instance_.stage(batch.input, held_.input);
  if (!held_.labels.defined()) {
    held_.labels = at::empty(batch.labels.sizes(), at::dtype(at::kLong).device(instance_.setup().device));
  }
  held_.labels.copy_(batch.labels, true);
}

void Trainer::release() {
  optimizer_.clear_gradients();
  loss_.reset();
  logits_.reset();
}

void Trainer::work() {
  const auto mark = [this](Laps::Mark lap) {
    if (laps_ != nullptr) laps_->mark(lap);
  };
  release();
  mark(Laps::loaded);
  const Output output = instance_.forward(held_.input, true);
  const Tensor loss = loss_of(output, held_.labels);
  mark(Laps::forward);
  optimizer_.scaled(loss).backward();
  if (buckets_) buckets_->finish();
  mark(Laps::backward);
  optimizer_.step();
  mark(Laps::optimizer);
  loss_ = loss.detach();
  logits_ = output.logits.detach();
}

Predictor::Predictor(Instance& instance)
    : instance_(instance),
      replay_(
          instance.setup().captures(),
          [this] {
            const at::NoGradGuard no_gradients;
            logits_ = instance_.forward(held_, false).logits;
          },
          [this] { logits_.reset(); }) {}

}  // namespace gpuvet::ml
