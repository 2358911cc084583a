#pragma once

#include "workers/torch/kernels/fused.hpp"

namespace gpuvet::ml::kernels {

/// sum = residual + (branch + bias) x scale x kept. The bias and the scale run along the columns. The branch has the
/// type of the residual, or 16 bits where that is float.
struct AddScaledPass {
  Matrix matrix;
  Array branch;
  /// May be absent.
  Array bias;
  Array scale;
  /// A factor for each sample, or null for 1.
  const float* kept = nullptr;
  std::int64_t packs_per_sample = 0;
};

void add_scaled(const Queue& queue, const AddScaledPass& pass, Array residual, Array sum);
/// The residual's gradient is `dsum` itself. `dbias` may be absent.
void add_scaled_backward(const Queue& queue, const AddScaledPass& pass, Array dsum, Array dbranch, Array dbias,
                         Array dscale, float* scratch);

}  // namespace gpuvet::ml::kernels
