#pragma once

#include "workers/torch/layers/linear.hpp"

namespace gpuvet::ml {

/// A learned factor for each channel of a branch.
class LayerScale {
 public:
  LayerScale(const Scope& scope, std::string_view name, int64_t width, double first);

  /// x + branch x scale x kept, of [batch, ..., width]. `kept` is [batch, 1, ...], or undefined for 1.
  Tensor operator()(const Tensor& x, const Branch& branch, const Tensor& kept) const;

 private:
  const Mode* mode_;
  /// [width, 1, 1], as in torchvision.
  Tensor scale_;
};

}  // namespace gpuvet::ml
