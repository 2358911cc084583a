#include "workers/torch/layers/layer_scale.hpp"

#include "workers/torch/kernels/add_scaled.hpp"
#include "workers/torch/layers/derivative.hpp"
#include "workers/torch/layers/fused.hpp"
#include "workers/torch/layers/kernel_arguments.hpp"

namespace gpuvet::ml {
namespace {

/// The residual has the type of the scale. `kept` is float.
Tensor fused_add_scaled(const Tensor& residual, const Tensor& values, const Tensor& bias, const Tensor& scale,
                        const Tensor& kept) {
  const auto pass = [=] {
    return kernels::AddScaledPass{.matrix = kernels::rows_of(values, scale.numel()),
                                  .branch = kernels::array(values),
                                  .bias = kernels::array(bias),
                                  .scale = kernels::array(scale),
                                  .kept = kept.defined() ? kept.data_ptr<float>() : nullptr,
                                  .packs_per_sample = values.numel() / values.size(0) / kernels::pack};
  };
  Tensor sum = at::empty(residual.sizes(), residual.options());
  kernels::add_scaled(kernels::current_queue(), pass(), kernels::array(residual), kernels::array(sum));
  kernels::check_launch();
  set_derivative({sum}, {residual, values, bias, scale}, [=](const std::vector<Tensor>& incoming) {
    std::vector<Tensor> out{kernels::dense(incoming[0]), at::empty(values.sizes(), values.options()),
                            bias.defined() ? at::empty_like(bias) : Tensor(), at::empty_like(scale)};
    kernels::add_scaled_backward(kernels::current_queue(), pass(), kernels::array(out[0]), kernels::array(out[1]),
                                 kernels::array(out[2]), kernels::array(out[3]),
                                 kernels::scratch_for(pass().matrix, values).data_ptr<float>());
    kernels::check_launch();
    return out;
  });
  return sum;
}

}  // namespace

LayerScale::LayerScale(const Scope& scope, std::string_view name, int64_t width, double first)
    : mode_(&scope.mode()), scale_(scope.tensor(name, {width, 1, 1}, init::constant(first))) {}

Tensor LayerScale::operator()(const Tensor& x, const Branch& branch, const Tensor& kept) const {
  const at::ScalarType type = scale_.scalar_type();
  const bool branch_fits = branch.dropout == 0 && branch.values.sizes() == x.sizes() &&
                           (branch.values.scalar_type() == type || type == at::kFloat);
  if (fused::serves(*mode_, x, scale_.numel()) && branch_fits) {
    return fused_add_scaled(kernels::dense(x.to(type)), kernels::dense(branch.values), branch.bias, scale_,
                            kept.defined() ? kernels::dense(kept.to(at::kFloat)) : kept);
  }
  const Tensor scaled = branch.done() * scale_.flatten();
  return kept.defined() ? at::addcmul(x, scaled, kept) : x + scaled;
}

}  // namespace gpuvet::ml
