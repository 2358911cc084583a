#pragma once

#include "workers/torch/core/aten.hpp"

namespace gpuvet::ml {

/// PyTorch's GradScaler: a step whose gradients overflow is left out, and lowers the scale. Nothing waits for the
/// device.
class LossScale {
 public:
  explicit LossScale(at::Device device)
      : scale_(at::full({}, first_scale, at::dtype(at::kFloat).device(device))),
        steps_since_overflow_(at::zeros_like(scale_, at::kInt)),
        overflowed_(at::zeros_like(scale_)) {}

  Tensor scaled(const Tensor& loss) const { return loss * scale_; }
  Tensor inverse() const { return scale_.reciprocal(); }

  /// Multiplies the gradients, which are of one type, by `factor`, and sets overflowed() if any is not finite.
  void inspect(at::TensorList gradients, const Tensor& factor) {
    at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed_, factor);
  }
  /// 1 or 0, in float32.
  const Tensor& overflowed() const { return overflowed_; }

  /// At the end of each step.
  void adapt() {
    at::_amp_update_scale_(scale_, steps_since_overflow_, overflowed_, 2, 0.5, steps_to_double_scale);
    overflowed_.zero_();
  }

 private:
  // GradScaler's defaults.
  static constexpr double first_scale = 65536;
  static constexpr int64_t steps_to_double_scale = 2000;

  Tensor scale_;
  Tensor steps_since_overflow_;
  Tensor overflowed_;
};

}  // namespace gpuvet::ml
