#pragma once

#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

/// Parameters of one type, whose gradients travel between ranks as one tensor.
struct Bucket {
  std::vector<Tensor> parameters;
  /// The size of that tensor, with the gaps that align its parts.
  int64_t elements = 0;

  /// The tensor, all zeros. Its size is rounded up so that it divides into `shares` aligned parts.
  Tensor allocate(int shares = 1) const;
  /// The part of such a tensor for each parameter, with the parameter's own strides.
  std::vector<Tensor> views_of(const Tensor& values) const;
  /// Moves the gradients into the views, and leaves the parameters without. One that is undefined counts as zero.
  void take_gradients(const std::vector<Tensor>& views) const;
};

/// In the order in which a backward pass is likely to fill them.
std::vector<Bucket> divide_into_buckets(const std::vector<Tensor>& parameters);

/// Calls `start` with the index of each bucket, in order, as soon as a backward pass has made all of its gradients.
class BucketWatch {
 public:
  /// The gradients must be undefined before each backward pass.
  BucketWatch(std::vector<Bucket> buckets, std::function<void(std::size_t)> start);
  BucketWatch(const BucketWatch&) = delete;
  BucketWatch& operator=(const BucketWatch&) = delete;
  ~BucketWatch();

  /// After each backward pass: starts the buckets that it did not fill.
  void start_the_rest();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuvet::ml
