#include "workers/torch/engine/setup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/torch/core/autocast.hpp"
#include "workers/torch/core/checkpoint.hpp"

namespace gpuvet::ml {

const std::vector<Precision>& precisions() {
  static const std::vector<Precision> all{
      {.name = "float32", .label = "fp32"},
      {.name = "float16", .label = "fp16", .weights = at::kHalf},
      {.name = "bfloat16", .label = "bf16", .weights = at::kBFloat16},
      {.name = "amp_float16", .label = "amp_fp16", .autocast = at::kHalf},
      {.name = "amp_bfloat16", .label = "amp_bf16", .autocast = at::kBFloat16},
      {.name = "fp8_hybrid", .label = "fp8_hybrid", .weights = at::kHalf, .fp8 = Fp8::hybrid},
      {.name = "fp8_e4m3", .label = "fp8_e4m3", .weights = at::kHalf, .fp8 = Fp8::e4m3}};
  return all;
}

const Precision& precision_named(const std::string& name) {
  std::vector<std::string> valid;
  for (const Precision& precision : precisions()) {
    if (precision.name == name) return precision;
    valid.push_back(precision.name);
  }
  throw InputError(unknown_name("precision", name, valid));
}

Instance::Instance(Setup setup)
    : setup_(std::move(setup)),
      weights_({.device = setup_.device,
                .type = setup_.precision.weights,
                .channels_last = setup_.engine == Engine::graph}) {
  weights_.mode() = {.dropout = setup_.dropout, .fused = setup_.engine == Engine::graph, .fp8 = setup_.precision.fp8};
  if (!setup_.device.is_meta()) {
    at::Generator generator = at::globalContext().defaultGenerator(setup_.device);
    generator.set_current_seed(setup_.seed);
  }
  network_ = setup_.model->build(Scope(weights_), setup_.config);
  if (!setup_.weights.empty()) notes_ = load_checkpoint(setup_.weights, weights_, setup_.model->checkpoint_name);
}

Output Instance::forward(const Input& input, bool training) {
  weights_.mode().training = training;
  std::optional<Autocast> autocast;
  if (setup_.precision.autocast) autocast.emplace(setup_.device.type(), *setup_.precision.autocast);
  return network_(input);
}

void Instance::stage(const Input& input, Input& held) const {
  if (!held.values.defined()) {
    const Placement& placement = weights_.placement();
    const Tensor& values = input.values;
    held.values = at::empty(
        values.sizes(),
        at::dtype(values.is_floating_point() ? placement.type : values.scalar_type()).device(placement.device),
        placement.channels_last && values.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
    if (input.mask.defined()) held.mask = at::empty(input.mask.sizes(), at::dtype(at::kBool).device(placement.device));
  }
  TORCH_CHECK(input.values.sizes() == held.values.sizes() && input.mask.defined() == held.mask.defined(),
              "a batch differs in shape from the first");
  // Otherwise the host would change the type and layout before it sent the values.
  const bool is_alike =
      input.values.scalar_type() == held.values.scalar_type() && input.values.strides() == held.values.strides();
  held.values.copy_(is_alike ? input.values : input.values.to(setup_.device, input.values.scalar_type(), true), true);
  if (held.mask.defined()) held.mask.copy_(input.mask, true);
}

}  // namespace gpuvet::ml
