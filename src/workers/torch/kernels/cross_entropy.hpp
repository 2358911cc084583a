#pragma once

#include "workers/torch/kernels/fused.hpp"

namespace gpuvet::ml::kernels {

/// Of each row's logits against its label. It keeps no probabilities, which would be twice the size of 16-bit logits.
struct CrossEntropyPass {
  Matrix matrix;
  /// Columns from here on are padding.
  int classes = 0;
  Array logits;
  const std::int64_t* labels = nullptr;
  /// For each row, the logarithm of the sum of its exponentials.
  float* log_sums = nullptr;
};

/// A label that is no class has a loss of NaN.
void cross_entropy(const Queue& queue, const CrossEntropyPass& pass, float* losses);
/// `dmean` is the gradient of the losses' mean, on the device.
void cross_entropy_backward(const Queue& queue, const CrossEntropyPass& pass, const float* dmean, Array dlogits);

}  // namespace gpuvet::ml::kernels
