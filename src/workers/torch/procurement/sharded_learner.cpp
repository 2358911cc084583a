#include "workers/torch/collectives/buckets.hpp"
#include "workers/torch/procurement/learner.hpp"

namespace gpuvet::ml {
namespace {

/// This rank's part of one bucket.
struct Shard {
  /// All of the bucket's parameters, which are views of it.
  Tensor weights;
  /// The share of them that this rank trains, in float32.
  Tensor master;
  /// The ranks' mean for that share, in the weights' type and still scaled.
  Tensor gradient;
  Optimizer optimizer;
};

Shard shard_of(const Bucket& bucket, Training training, const Collectives& ranks) {
  const at::NoGradGuard no_gradients;
  const Tensor weights = bucket.allocate(ranks.size());
  const std::vector<Tensor> views = bucket.views_of(weights);
  for (std::size_t index = 0; index < views.size(); ++index) {
    bucket.parameters[index].set_data(views[index].copy_(bucket.parameters[index]));
  }
  const Tensor share = weights.view({ranks.size(), -1})[ranks.rank()];
  const Tensor master = share.to(at::kFloat, false, true);
  return {.weights = weights,
          .master = master,
          .gradient = at::zeros_like(share),
          .optimizer = Optimizer({master}, training, true, false)};
}

class Sharded final : public Learner {
 public:
  Sharded(const std::vector<Tensor>& parameters, Training training, bool scales_loss, Collectives& ranks)
      : ranks_(ranks),
        buckets_(divide_into_buckets(parameters)),
        watch_(buckets_, [this](std::size_t index) { scatter(index); }) {
    shards_.reserve(buckets_.size());
    for (const Bucket& bucket : buckets_) shards_.push_back(shard_of(bucket, training, ranks));
    if (scales_loss) scale_.emplace(parameters.front().device());
  }

  void learn(const Tensor& loss, const std::function<void(const Tensor&)>& backward) override {
    backward(scale_ ? scale_->scaled(loss) : loss);
    watch_.start_the_rest();
    ranks_.finish();

    const at::NoGradGuard no_gradients;
    // With a dimension, so that a product with it is float32.
    const Tensor one = at::ones({1}, shards_.front().master.options());
    if (scale_) {
      for (const Shard& shard : shards_) scale_->inspect({shard.gradient}, one);
      // A rank sees only its share, and all must leave out the same steps.
      ranks_.all_reduce(scale_->overflowed(), Reduction::max);
    }
    const Tensor factor = scale_ ? scale_->inverse() * one : one;
    // One at a time, so that the gradients are never all there in float32.
    for (Shard& shard : shards_) {
      shard.master.mutable_grad() = shard.gradient * factor;
      shard.optimizer.step_unless(scale_ ? scale_->overflowed() : Tensor());
      shard.optimizer.clear_gradients();
      ranks_.all_gather(shard.master.to(shard.weights.scalar_type()), shard.weights);
    }
    if (scale_) scale_->adapt();
  }

  void set_learning_rate(double rate) override {
    for (Shard& shard : shards_) shard.optimizer.set_learning_rate(rate);
  }
  int64_t steps_taken() const override { return shards_.front().optimizer.steps_taken(); }

 private:
  void scatter(std::size_t index) {
    const Bucket& bucket = buckets_[index];
    const Tensor& share = shards_[index].gradient;
    const Tensor whole = ranks_.size() == 1 ? share : bucket.allocate(ranks_.size());
    bucket.take_gradients(bucket.views_of(whole));
    if (ranks_.size() == 1) return;
    // That frees the last bucket's whole gradient, which travelled while this one was computed.
    ranks_.finish();
    ranks_.start_mean_of_share(whole, share);
  }

  Collectives& ranks_;
  std::vector<Bucket> buckets_;
  std::vector<Shard> shards_;
  std::optional<LossScale> scale_;
  BucketWatch watch_;
};

}  // namespace

std::unique_ptr<Learner> sharded_learner(const std::vector<Tensor>& parameters, Training training, bool scales_loss,
                                         Collectives& ranks) {
  return std::make_unique<Sharded>(parameters, training, scales_loss, ranks);
}

}  // namespace gpuvet::ml
