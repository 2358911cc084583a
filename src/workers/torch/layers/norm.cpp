#include "workers/torch/layers/norm.hpp"

#include "workers/torch/kernels/fused.hpp"
#include "workers/torch/layers/fused.hpp"

namespace gpuvet::ml {

Norm::Norm(const Scope& scope, int64_t width, double epsilon, Kind kind)
    : mode_(&scope.mode()), epsilon_(epsilon), weight_(scope.tensor("weight", {width}, init::constant(1))) {
  if (kind == Kind::layer) bias_ = scope.tensor("bias", {width}, init::constant(0));
}

Tensor Norm::operator()(const Tensor& x) const {
  Tensor sum = x;
  return after_adding(sum, {});
}

Tensor Norm::after_adding(Tensor& sum, const Branch& branch) const {
  const int64_t width = weight_.numel();
  const at::ScalarType type = weight_.scalar_type();
  const bool adds = branch.values.defined();
  const at::ScalarType sum_type = sum.scalar_type();
  const bool branch_fits = !adds || (branch.values.sizes() == sum.sizes() &&
                                     (branch.values.scalar_type() == sum_type || sum_type == at::kFloat));
  // Under autocast the norm of a 16-bit sum has 16 bits too, since the product that reads it would round it anyway.
  const bool sum_fits = sum.size(-1) == width && (sum_type == type || type == at::kFloat);
  if (fused::serves(*mode_, sum, width) && width <= kernels::max_norm_width && sum_fits && branch_fits) {
    return fused::add_norm(sum, branch, weight_.to(sum_type), bias_.defined() ? bias_.to(sum_type) : bias_, epsilon_);
  }
  if (adds) sum = sum + branch.done();
  if (bias_.defined()) return at::layer_norm(sum.to(type), {width}, weight_, bias_, epsilon_);
  return at::rms_norm(sum.to(type), {width}, weight_, epsilon_);
}

}  // namespace gpuvet::ml
