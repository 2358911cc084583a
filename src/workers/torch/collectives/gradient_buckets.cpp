#include "workers/torch/collectives/gradient_buckets.hpp"

#include "workers/torch/collectives/buckets.hpp"

namespace gpuvet::ml {

struct GradientBuckets::State {
  Collectives& ranks;
  std::vector<Bucket> buckets;
  /// Of each bucket.
  std::vector<Tensor> values = {};
  std::vector<std::vector<Tensor>> views = {};
  BucketWatch watch{buckets, [this](std::size_t index) { start(index); }};

  void start(std::size_t index) {
    const Bucket& bucket = buckets[index];
    bucket.take_gradients(views[index]);
    for (std::size_t place = 0; place < bucket.parameters.size(); ++place) {
      bucket.parameters[place].mutable_grad() = views[index][place];
    }
    ranks.start_all_reduce(values[index], Reduction::average);
  }
};

GradientBuckets::GradientBuckets(Collectives& ranks, const std::vector<Tensor>& parameters)
    : state_(new State{.ranks = ranks, .buckets = divide_into_buckets(parameters)}) {
  for (const Bucket& bucket : state_->buckets) {
    state_->views.push_back(bucket.views_of(state_->values.emplace_back(bucket.allocate())));
  }
}

GradientBuckets::~GradientBuckets() = default;

void GradientBuckets::finish() {
  state_->watch.start_the_rest();
  state_->ranks.finish();
}

}  // namespace gpuvet::ml
