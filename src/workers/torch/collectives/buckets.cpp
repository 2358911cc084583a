#include "workers/torch/collectives/buckets.hpp"

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>
#include <set>

#include "base/units.hpp"

namespace gpuvet::ml {
namespace {

// The sizes are those of PyTorch's DistributedDataParallel. The first is small so that the links start early.
constexpr int64_t first_bucket_bytes = mib;
constexpr int64_t bucket_bytes = 25 * mib;
/// Fused optimizers load several values at once only from aligned addresses.
constexpr int64_t alignment_bytes = 64;

int64_t rounded_up(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }

int64_t padded_elements(const Tensor& parameter) {
  return rounded_up(parameter.numel(), alignment_bytes / parameter.element_size());
}

class Hook final : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit Hook(std::function<void()> call) : call_(std::move(call)) {}
  void operator()(const Tensor&) override { call_(); }

 private:
  std::function<void()> call_;
};

}  // namespace

Tensor Bucket::allocate(int shares) const {
  const Tensor& first = parameters.front();
  return at::zeros({rounded_up(elements, shares * alignment_bytes / first.element_size())}, first.options());
}

std::vector<Tensor> Bucket::views_of(const Tensor& values) const {
  std::vector<Tensor> views;
  int64_t offset = 0;
  for (const Tensor& parameter : parameters) {
    const Tensor laid_out = parameter.is_non_overlapping_and_dense() ? parameter : at::empty_like(parameter);
    views.push_back(values.as_strided(laid_out.sizes(), laid_out.strides(), offset).detach());
    offset += padded_elements(parameter);
  }
  return views;
}

void Bucket::take_gradients(const std::vector<Tensor>& views) const {
  const at::NoGradGuard no_grad;
  std::vector<Tensor> gradients;
  std::vector<Tensor> targets;
  std::vector<Tensor> idle;
  for (std::size_t index = 0; index < views.size(); ++index) {
    Tensor gradient = std::exchange(parameters[index].mutable_grad(), {});
    (gradient.defined() ? targets : idle).push_back(views[index]);
    if (gradient.defined()) gradients.push_back(std::move(gradient));
  }
  if (!targets.empty()) at::_foreach_copy_(targets, gradients);
  if (!idle.empty()) at::_foreach_zero_(idle);
}

std::vector<Bucket> divide_into_buckets(const std::vector<Tensor>& parameters) {
  struct Timed {
    Bucket bucket;
    /// How late in the backward pass its last gradient comes.
    std::size_t turn = 0;
  };
  std::vector<Timed> all;
  std::map<at::ScalarType, std::size_t> open;
  std::set<const void*> seen;
  for (const Tensor& parameter : std::views::reverse(parameters)) {
    if (!parameter.requires_grad() || !seen.insert(parameter.unsafeGetTensorImpl()).second) continue;
    const int64_t elements = padded_elements(parameter);
    auto [entry, is_new] = open.try_emplace(parameter.scalar_type(), 0);
    std::size_t& index = entry->second;
    const int64_t most = (index == 0 ? first_bucket_bytes : bucket_bytes) / parameter.element_size();
    if (is_new || all[index].bucket.elements + elements > most) {
      index = all.size();
      all.emplace_back();
    }
    all[index].bucket.parameters.push_back(parameter);
    all[index].bucket.elements += elements;
    all[index].turn = seen.size();
  }
  // The few float32 norms of a 16-bit network share a bucket that fills last, and must not hold up the others.
  std::ranges::sort(all, {}, &Timed::turn);
  std::vector<Bucket> buckets(all.size());
  std::ranges::transform(all, buckets.begin(), &Timed::bucket);
  return buckets;
}

struct BucketWatch::State {
  std::vector<Bucket> buckets;
  std::function<void(std::size_t)> start;
  /// The gradients of each bucket in this backward pass.
  std::vector<std::size_t> arrived = std::vector<std::size_t>(buckets.size());
  std::size_t started = 0;
  std::mutex mutex = {};

  // Gradients may come in another order on another rank, so a full bucket waits for those before it.
  void arrive(std::size_t index) {
    const std::scoped_lock lock(mutex);
    if (++arrived[index] > buckets[index].parameters.size()) {
      throw std::logic_error("a gradient came twice in one step");
    }
    while (started < buckets.size() && arrived[started] == buckets[started].parameters.size()) start(started++);
  }
};

BucketWatch::BucketWatch(std::vector<Bucket> buckets, std::function<void(std::size_t)> start)
    : state_(new State{.buckets = std::move(buckets), .start = std::move(start)}) {
  for (std::size_t index = 0; index < state_->buckets.size(); ++index) {
    for (const Tensor& parameter : state_->buckets[index].parameters) {
      torch::autograd::impl::set_post_acc_grad_hooks(
          parameter, std::make_unique<Hook>([&state = *state_, index] { state.arrive(index); }));
    }
  }
}

BucketWatch::~BucketWatch() {
  for (const Bucket& bucket : state_->buckets) {
    for (const Tensor& parameter : bucket.parameters)
      torch::autograd::impl::set_post_acc_grad_hooks(parameter, nullptr);
  }
}

void BucketWatch::start_the_rest() {
  const std::scoped_lock lock(state_->mutex);
  while (state_->started < state_->buckets.size()) state_->start(state_->started++);
  state_->started = 0;
  std::ranges::fill(state_->arrived, 0);
}

}  // namespace gpuvet::ml
