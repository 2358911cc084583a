#include "workers/torch/collectives/gradient_buckets.hpp"
#include "workers/torch/procurement/learner.hpp"

namespace gpuvet::ml {
namespace {

class Replicated final : public Learner {
 public:
  Replicated(const std::vector<Tensor>& parameters, Training training, bool scales_loss, Collectives& ranks)
      : optimizer_(parameters, training, true, scales_loss) {
    if (ranks.size() > 1) buckets_.emplace(ranks, parameters);
  }

  void learn(const Tensor& loss, const std::function<void(const Tensor&)>& backward) override {
    backward(optimizer_.scaled(loss));
    if (buckets_) buckets_->finish();
    optimizer_.step();
    optimizer_.clear_gradients();
  }

  void set_learning_rate(double rate) override { optimizer_.set_learning_rate(rate); }
  int64_t steps_taken() const override { return optimizer_.steps_taken(); }

 private:
  Optimizer optimizer_;
  std::optional<GradientBuckets> buckets_;
};

}  // namespace

std::unique_ptr<Learner> replicated_learner(const std::vector<Tensor>& parameters, Training training, bool scales_loss,
                                            Collectives& ranks) {
  return std::make_unique<Replicated>(parameters, training, scales_loss, ranks);
}

}  // namespace gpuvet::ml
