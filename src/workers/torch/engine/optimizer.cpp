#include "workers/torch/engine/optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpuvet::ml {
namespace {

constexpr double beta2 = 0.999;

double decay_of(const Training& training) {
  if (training.recipe == Recipe::sgd) return training.weight_decay.value_or(1e-4);
  return training.recipe == Recipe::adamw ? training.weight_decay.value_or(0.01) : 0;
}

/// The usual 1e-8 is zero in float16, as are the squares of most gradients, so the first step would divide by zero.
double adam_epsilon(at::ScalarType type) { return type == at::kHalf ? 1e-4 : 1e-8; }

}  // namespace

Recipe recipe_named(const std::string& name) {
  return std::map<std::string, Recipe>{{"sgd", Recipe::sgd}, {"adamw", Recipe::adamw}, {"adam", Recipe::adam}}.at(name);
}

/// The parameters of one type that have a gradient.
struct Optimizer::Group {
  std::vector<Tensor> parameters;
  std::vector<Tensor> gradients;
  std::vector<Tensor> first_moments;
  std::vector<Tensor> second_moments;
};

Optimizer::Optimizer(std::vector<Tensor> parameters, Training training, bool fused, bool scales_loss)
    : parameters_(std::move(parameters)), training_(training), fused_(fused) {
  TORCH_CHECK_VALUE(!parameters_.empty(), "the model has no parameters to train");
  for (const Tensor& parameter : parameters_) {
    const bool is_sgd = training_.recipe == Recipe::sgd;
    first_moments_.push_back(is_sgd && training_.momentum == 0 ? Tensor() : at::zeros_like(parameter));
    second_moments_.push_back(is_sgd ? Tensor() : at::zeros_like(parameter));
  }
  // LibTorch's fused SGD for the CPU gives wrong values in 16 bits.
  const auto is_float = [](const Tensor& parameter) { return parameter.scalar_type() == at::kFloat; };
  fused_ = fused && (parameters_[0].is_cuda() || std::ranges::all_of(parameters_, is_float));
  device_steps_ = at::zeros({}, parameters_[0].options().dtype(at::kFloat));
  if (scales_loss) scale_.emplace(parameters_[0].device());
}

void Optimizer::clear_gradients() const {
  for (const Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

std::vector<Optimizer::Group> Optimizer::groups() const {
  std::map<at::ScalarType, std::size_t> places;
  std::vector<Group> all;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (!parameters_[i].grad().defined()) continue;
    const auto [place, is_new] = places.try_emplace(parameters_[i].scalar_type(), all.size());
    Group& group = is_new ? all.emplace_back() : all[place->second];
    group.parameters.push_back(parameters_[i]);
    group.gradients.push_back(parameters_[i].grad());
    if (first_moments_[i].defined()) group.first_moments.push_back(first_moments_[i]);
    group.second_moments.push_back(second_moments_[i]);
  }
  return all;
}

void Optimizer::set_learning_rate(double rate) {
  training_.learning_rate = rate;
  if (!device_rate_.defined()) device_rate_ = at::empty_like(device_steps_);
  device_rate_.fill_(rate);
}

void Optimizer::step() {
  if (!scale_) {
    step_unless({});
    return;
  }
  const at::NoGradGuard no_gradients;
  for (const Group& group : groups()) scale_->inspect(group.gradients, scale_->inverse());
  step_unless(scale_->overflowed());
  scale_->adapt();
}

void Optimizer::step_unless(const Tensor& skip) {
  const at::NoGradGuard no_gradients;
  if (!fused_ && skip.defined() && skip.item<float>() != 0) return;
  ++host_steps_;
  if (fused_) device_steps_ += skip.defined() ? 1 - skip : at::ones_like(device_steps_);
  for (const Group& group : groups()) {
    if (fused_) {
      fused_step(group, skip);
    } else if (training_.recipe == Recipe::sgd) {
      plain_sgd(group);
    } else {
      plain_adam(group);
    }
  }
}

void Optimizer::fused_step(const Group& group, const Tensor& skip) const {
  const auto overflowed = skip.defined() ? std::optional(skip) : std::nullopt;
  const auto at_rate = [&](const auto& learning_rate) {
    if (training_.recipe == Recipe::sgd) {
      at::_fused_sgd_(group.parameters, group.gradients, group.first_moments, decay_of(training_), training_.momentum,
                      learning_rate, 0, training_.momentum > 0, false, false, std::nullopt, overflowed);
      return;
    }
    at::_fused_adamw_(group.parameters, group.gradients, group.first_moments, group.second_moments, {},
                      std::vector(group.parameters.size(), device_steps_), learning_rate, training_.beta1, beta2,
                      decay_of(training_), adam_epsilon(group.parameters[0].scalar_type()), false, false, std::nullopt,
                      overflowed);
  };
  device_rate_.defined() ? at_rate(device_rate_) : at_rate(training_.learning_rate);
}

void Optimizer::plain_sgd(const Group& group) const {
  const std::vector<Tensor> directions = at::_foreach_add(group.gradients, group.parameters, decay_of(training_));
  if (!group.first_moments.empty()) {
    at::_foreach_mul_(group.first_moments, training_.momentum);
    at::_foreach_add_(group.first_moments, directions);
    at::_foreach_add_(directions, group.first_moments, training_.momentum);
  }
  at::_foreach_add_(group.parameters, directions, -training_.learning_rate);
}

void Optimizer::plain_adam(const Group& group) const {
  const auto steps = static_cast<double>(host_steps_);
  const double rate = training_.learning_rate;
  const double beta1 = training_.beta1;
  if (training_.recipe == Recipe::adamw) at::_foreach_mul_(group.parameters, 1 - (rate * decay_of(training_)));
  at::_foreach_lerp_(group.first_moments, group.gradients, 1 - beta1);
  at::_foreach_mul_(group.second_moments, beta2);
  at::_foreach_addcmul_(group.second_moments, group.gradients, group.gradients, 1 - beta2);
  const std::vector<Tensor> divisors = at::_foreach_sqrt(group.second_moments);
  at::_foreach_div_(divisors, std::sqrt(1 - std::pow(beta2, steps)));
  at::_foreach_add_(divisors, adam_epsilon(group.parameters[0].scalar_type()));
  at::_foreach_addcdiv_(group.parameters, group.first_moments, divisors, -rate / (1 - std::pow(beta1, steps)));
}

}  // namespace gpuvet::ml
