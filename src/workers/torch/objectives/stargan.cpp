#include <fmt/format.h>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/core/objective.hpp"
#include "workers/torch/layers/convolution.hpp"
#include "workers/torch/layers/starting_values.hpp"

// Choi et al., "StarGAN: Unified Generative Adversarial Networks for Multi-Domain Image-to-Image Translation".
namespace gpuvet::ml::objectives {
namespace {

constexpr int64_t gan_labels = 5;
constexpr double critic_slope = 0.01;
constexpr double penalty_weight = 10;
constexpr double cycle_weight = 10;
constexpr int critic_steps_per_generator_step = 5;

/// A batch norm of each sample alone. LibTorch's instance norm would copy to NCHW and back, in both directions.
Layer instance_norm(const Scope& scope, int64_t channels, Activation activation) {
  return [norm = BatchNorm(scope, channels), activation](const Tensor& x) {
    std::vector<Tensor> samples = x.split(1);
    for (Tensor& sample : samples) sample = norm(sample, activation);
    return at::cat(samples);
  };
}

Layer normed_conv(const Scope& scope, const Filter& filter, Activation activation = Activation::relu) {
  return sequence({Conv2d(scope / "conv", filter), instance_norm(scope / "norm", filter.out, activation)});
}

/// To twice the size and half the channels.
Layer normed_transposed_conv(const Scope& scope, int64_t in) {
  const Tensor weight = scope.tensor("conv.weight", {in, in / 2, 4, 4}, StartingValues(scope, in / 2 * 16).weight);
  return [weight, norm = instance_norm(scope / "norm", in / 2, Activation::relu)](const Tensor& x) {
    return norm(at::conv_transpose2d(x, weight, {}, 2, 1));
  };
}

/// From images and the labels that they should have, to images.
std::function<Tensor(const Tensor&, const Tensor&)> gan_generator(const Scope& scope, int64_t width, int64_t blocks) {
  std::vector<Layer> layers{
      normed_conv(scope / "entry", {.in = 3 + gan_labels, .out = width, .kernel = 7, .padding = 3})};
  for (int level = 0; level < 2; ++level, width *= 2) {
    layers.push_back(
        normed_conv(scope / "down" / level, {.in = width, .out = 2 * width, .kernel = 4, .stride = 2, .padding = 1}));
  }
  for (int64_t block = 0; block < blocks; ++block) {
    const Scope place = scope / "blocks" / block;
    const Filter filter{.in = width, .out = width, .kernel = 3, .padding = 1};
    const Layer path = sequence({normed_conv(place / 0, filter), normed_conv(place / 1, filter, Activation::none)});
    layers.emplace_back([path](const Tensor& x) { return x + path(x); });
  }
  for (int level = 0; level < 2; ++level, width /= 2) {
    layers.push_back(normed_transposed_conv(scope / "up" / level, width));
  }
  layers.emplace_back(Conv2d(scope / "exit", {.in = width, .out = 3, .kernel = 7, .padding = 3}));
  return [all = sequence(layers)](const Tensor& images, const Tensor& labels) {
    const Tensor planes = labels.view({-1, gan_labels, 1, 1}).expand({-1, -1, images.size(2), images.size(3)});
    return all(at::cat({images, planes}, 1).contiguous(images.suggest_memory_format())).tanh();
  };
}

class Discriminator {
 public:
  /// The label head spans all of the last `side` x `side` pixels.
  Discriminator(const Scope& scope, int64_t width, int64_t depth, int64_t side) {
    int64_t in = 3;
    for (int64_t level = 0; level < depth; ++level) {
      const Scope place = scope / "down" / level;
      const StartingValues start(place, in * 16);
      weights_.push_back(place.tensor("weight", {width << level, in, 4, 4}, start.weight));
      biases_.push_back(place.tensor("bias", {width << level}, start.bias));
      in = width << level;
    }
    critic_ = scope.tensor("critic.weight", {1, in, 3, 3}, StartingValues(scope, in * 9).weight);
    labeller_ =
        scope.tensor("labeller.weight", {gan_labels, in, side, side}, StartingValues(scope, in * side * side).weight);
  }

  /// On the same memory, with no gradients of its own to compute.
  Discriminator frozen() const {
    Discriminator same = *this;
    for (Tensor& weight : same.weights_) weight = weight.detach();
    for (Tensor& bias : same.biases_) bias = bias.detach();
    same.critic_ = critic_.detach();
    same.labeller_ = labeller_.detach();
    return same;
  }

  Tensor features(const Tensor& images) const { return levels(images).back(); }
  Tensor scores(const Tensor& features) const { return at::conv2d(features, critic_, {}, 1, 1); }

  /// Summed over a sample's labels.
  Tensor label_loss(const Tensor& features, const Tensor& labels) const {
    const Tensor logits = at::conv2d(features, labeller_).flatten(1).to(at::kFloat);
    return at::binary_cross_entropy_with_logits(logits, labels) * gan_labels;
  }

  /// The gradient of the scores' sum by the images. This first backward pass is written out for autograd to
  /// differentiate, since LibTorch's own double backward convolves with filters as large as the images.
  Tensor score_gradient(const Tensor& images) const {
    const std::vector<Tensor> outputs = frozen().levels(images);
    const Tensor& last = outputs.back();
    Tensor gradient =
        at::conv_transpose2d(last.new_ones({last.size(0), 1, last.size(2), last.size(3)}), critic_, {}, 1, 1);
    for (std::size_t level = outputs.size(); level-- > 0;) {
      const Tensor before_curve = at::leaky_relu_backward(gradient, outputs[level], critic_slope, true);
      gradient = at::conv_transpose2d(before_curve, weights_[level], {}, 2, 1);
    }
    return gradient;
  }

 private:
  /// The output of each.
  std::vector<Tensor> levels(Tensor x) const {
    std::vector<Tensor> outputs;
    for (std::size_t level = 0; level < weights_.size(); ++level) {
      x = at::conv2d(x, weights_[level], biases_[level], 2, 1);
      outputs.push_back(at::leaky_relu_(x, critic_slope));
    }
    return outputs;
  }

  std::vector<Tensor> weights_;
  std::vector<Tensor> biases_;
  Tensor critic_;
  Tensor labeller_;
};

/// Images, their labels, the labels to translate them to, and the real image's share in the penalty's mixture.
std::vector<Tensor> stargan_batch(const Config& config, int64_t size, const Placement& where) {
  const int64_t side = config.integer("image_size");
  const auto options = at::dtype(at::kFloat).device(where.device);
  const auto layout = where.channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  return {at::empty({size, 3, side, side}, options).uniform_(-1, 1).contiguous(layout),
          at::randint(2, {size, gan_labels}, options), at::randint(2, {size, gan_labels}, options),
          at::rand({size, 1, 1, 1}, options)};
}

std::vector<Phase> build_stargan(const Scope& scope, const Config& config, Collectives& /*ranks*/) {
  const int64_t side = config.integer("image_size");
  const int64_t width = config.integer("hidden_size");
  const int64_t depth = config.integer("discriminator_layers");
  if (side % (1 << depth) != 0) {
    throw InputError(fmt::format("image_size ({}) must be a multiple of {}, since {} discriminator_layers halve it",
                                 side, 1 << depth, depth));
  }
  const auto translate = gan_generator(scope / "generator", width, config.integer("num_hidden_layers"));
  const Discriminator judge(scope / "discriminator", width, depth, side >> depth);

  const auto train_discriminator = [translate, judge](const std::vector<Tensor>& batch) {
    const Tensor& real = batch[0];
    const Tensor fake = [&] {
      const at::NoGradGuard no_gradients;
      return translate(real, batch[2]).to(real.scalar_type());
    }();
    const Tensor of_real = judge.features(real);
    const Tensor real_scores = judge.scores(of_real).to(at::kFloat);
    const Tensor fake_scores = judge.scores(judge.features(fake)).to(at::kFloat);
    const Tensor gradient = judge.score_gradient(at::lerp(fake, real, batch[3])).to(at::kFloat);
    const Tensor penalty = (at::linalg_vector_norm(gradient, 2, at::IntArrayRef{1, 2, 3}) - 1).square().mean();
    return Assessment{.loss = fake_scores.mean() - real_scores.mean() + judge.label_loss(of_real, batch[1]) +
                              (penalty_weight * penalty),
                      .outputs = {real_scores, fake_scores}};
  };
  const auto train_generator = [translate, judge](const std::vector<Tensor>& batch) {
    const Discriminator fixed = judge.frozen();
    const Tensor fake = translate(batch[0], batch[2]);
    const Tensor of_fake = fixed.features(fake);
    const Tensor cycle = at::l1_loss(translate(fake, batch[1]).to(at::kFloat), batch[0]);
    return Assessment{
        .loss = fixed.label_loss(of_fake, batch[2]) - fixed.scores(of_fake).mean(at::kFloat) + (cycle_weight * cycle),
        .outputs = {fake}};
  };
  return {{.assess = train_discriminator, .trains = "discriminator."},
          {.assess = train_generator, .trains = "generator.", .period = critic_steps_per_generator_step}};
}

}  // namespace

std::vector<Objective> stargan() {
  namespace parameter = sdk::parameter;
  return {{.name = "stargan",
           .summary = "StarGAN: a discriminator with a gradient penalty, and in every fifth step the generator",
           .parameters = {parameter::at_most(1 << 14,
                                             parameter::integer("image_size", 512, 8, "The images' height and width.")),
                          parameter::at_most(4096, parameter::integer("hidden_size", 64, 1,
                                                                      "The channels of each network's first layer.")),
                          shape::num_hidden_layers(6),
                          parameter::at_most(10, parameter::integer("discriminator_layers", 6, 2,
                                                                    "Each halves the size and doubles the channels."))},
           .batch = stargan_batch,
           .build = build_stargan}};
}

}  // namespace gpuvet::ml::objectives
