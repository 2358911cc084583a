#include <fmt/format.h>

#include <array>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/core/objective.hpp"
#include "workers/torch/layers/fused.hpp"

// Jiang et al., "Super SloMo: High Quality Estimation of Multiple Intermediate Frames for Video Interpolation".
namespace gpuvet::ml::objectives {
namespace {

constexpr int unet_levels = 5;
constexpr double unet_slope = 0.1;
/// The first and the last frame are so many apart.
constexpr int64_t frame_intervals = 8;
constexpr double reconstruction_weight = 204;
constexpr double warping_weight = 102;
constexpr double perception_weight = 0.005;

Layer leaky_conv(const Scope& scope, int64_t in, int64_t out, int64_t kernel) {
  const Conv2d conv(scope, {.in = in, .out = out, .kernel = kernel, .padding = kernel / 2, .bias = true});
  return [conv](const Tensor& x) {
    Tensor y = conv(x);
    return Tensor(at::leaky_relu_(y, unet_slope));
  };
}

Layer unet(const Scope& scope, int64_t in, int64_t out, int64_t width) {
  const auto width_at = [width](int level) { return width << std::min(level, unet_levels - 1); };
  std::vector<Layer> down;
  for (int level = 0; level <= unet_levels; ++level) {
    const Scope place = scope / "down" / level;
    const int64_t kernel = std::max(3, 7 - (2 * level));
    down.push_back(sequence({leaky_conv(place / 0, level == 0 ? in : width_at(level - 1), width_at(level), kernel),
                             leaky_conv(place / 1, width_at(level), width_at(level), kernel)}));
  }
  // Before and after the level's own output on the way down joins in.
  std::vector<std::array<Layer, 2>> up;
  for (int level = unet_levels - 1; level >= 0; --level) {
    const Scope place = scope / "up" / level;
    up.push_back({leaky_conv(place / 0, width_at(level + 1), width_at(level), 3),
                  leaky_conv(place / 1, 2 * width_at(level), width_at(level), 3)});
  }
  const auto layout = scope.placement().channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  return [down, up, layout, last = leaky_conv(scope / "exit", width, out, 3)](const Tensor& input) {
    std::vector<Tensor> skips;
    Tensor x = down.front()(input.contiguous(layout));
    for (std::size_t level = 1; level < down.size(); ++level) {
      skips.push_back(x);
      x = down[level](at::avg_pool2d(x, 2));
    }
    for (const auto& [before, after] : up) {
      x = after(at::cat({before(at::upsample_bilinear2d(x, {2 * x.size(2), 2 * x.size(3)}, false)), skips.back()}, 1));
      skips.pop_back();
    }
    return last(x);
  };
}

/// As a Conv2d of 3 x 3, whose tensors are buffers.
Layer frozen_conv(const Scope& scope, int64_t in, int64_t out, Activation activation) {
  const Tensor weight = scope.tensor("weight", {out, in, 3, 3}, init::kaiming(), {.is_buffer = true});
  const Tensor bias = scope.tensor("bias", {out}, init::constant(0), {.is_buffer = true});
  return [=, mode = &scope.mode()](const Tensor& x) {
    const bool fuses = fused::has_curve(activation) && fused::serves(*mode, x, out);
    const Tensor y = at::conv2d(x, weight, fuses ? Tensor() : bias, 1, 1);
    return fuses ? fused::bias_activation(y, bias, activation, true) : activate(y, activation);
  };
}

/// VGG-16 up to conv4_3, without its ReLU, numbered as torchvision's `features`.
Layer vgg_features(const Scope& scope, int64_t width) {
  constexpr std::array<int, 4> depths{2, 2, 3, 3};
  std::vector<Layer> layers;
  int64_t in = 3;
  int64_t number = 0;
  for (std::size_t stage = 0; stage < depths.size(); ++stage) {
    if (stage > 0) {
      layers.push_back(max_pool(scope, {}));
      ++number;
    }
    for (int conv = 1; conv <= depths[stage]; ++conv, number += 2) {
      const bool is_last = stage + 1 == depths.size() && conv == depths[stage];
      layers.push_back(frozen_conv(scope / number, in, width << stage, is_last ? Activation::none : Activation::relu));
      in = width << stage;
    }
  }
  return sequence(layers);
}

/// Each pixel is fetched from where its flow points, in pixels to the right and down. Beyond the frame is zero.
Tensor warped(const Tensor& frame, const Tensor& flow) {
  const int64_t side = frame.size(3);
  const double pixel = 2 / static_cast<double>(side);
  const Tensor centres = (at::arange(side, frame.options()) * pixel) + ((pixel / 2) - 1);
  const Tensor unmoved = at::stack({centres.expand({side, side}), centres.unsqueeze(1).expand({side, side})}, 2);
  constexpr int64_t bilinear = 0;
  constexpr int64_t zeros = 0;
  return at::grid_sampler(frame, at::add(unmoved, flow.movedim(1, 3), pixel), bilinear, zeros, false);
}

Tensor total_variation(const Tensor& flow) { return flow.diff(1, 2).abs().mean() + flow.diff(1, 3).abs().mean(); }

/// The first frame, one between, the last, and the time of the one between, from 0 to 1.
std::vector<Tensor> slomo_batch(const Config& config, int64_t size, const Placement& where) {
  const int64_t side = config.integer("image_size");
  const auto options = at::dtype(at::kFloat).device(where.device);
  const auto layout = where.channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  const auto frames = [&] { return at::empty({size, 3, side, side}, options).uniform_(-0.5, 0.5).contiguous(layout); };
  return {frames(), frames(), frames(), at::randint(1, frame_intervals, {size, 1, 1, 1}, options) / frame_intervals};
}

std::vector<Phase> build_slomo(const Scope& scope, const Config& config, Collectives& /*ranks*/) {
  const int64_t side = config.integer("image_size");
  if (side % (1 << unet_levels) != 0) {
    throw InputError(fmt::format("image_size ({}) must be a multiple of {}, since {} levels halve it", side,
                                 1 << unet_levels, unet_levels));
  }
  const int64_t width = config.integer("hidden_size");
  const Layer estimate = unet(scope / "flow", 6, 4, width);
  const Layer refine = unet(scope / "refinement", 20, 5, width);
  const Layer perceive = vgg_features(scope / "vgg", 2 * width);

  const auto assess = [=](const std::vector<Tensor>& batch) {
    const Tensor& first = batch[0];
    const Tensor& between = batch[1];
    const Tensor& last = batch[2];
    const Tensor& time = batch[3];
    const Tensor rest = 1 - time;

    const std::vector<Tensor> flows = estimate(at::cat({first, last}, 1)).to(at::kFloat).split(2, 1);
    const Tensor& forward = flows[0];
    const Tensor& backward = flows[1];
    const Tensor to_first = (time * time * backward) - (time * rest * forward);
    const Tensor to_last = (rest * rest * forward) - (time * rest * backward);
    const Tensor from_first = warped(first, to_first);
    const Tensor from_last = warped(last, to_last);

    const Tensor known = at::cat({first, last, forward, backward, to_last, to_first, from_last, from_first}, 1);
    const std::vector<Tensor> refined = refine(known).to(at::kFloat).split(2, 1);
    const Tensor visible = refined[2].sigmoid();
    const Tensor first_share = rest * visible;
    const Tensor last_share = time * (1 - visible);
    const Tensor frame =
        ((first_share * warped(first, to_first + refined[0])) + (last_share * warped(last, to_last + refined[1]))) /
        (first_share + last_share);

    const Tensor warping = at::l1_loss(from_first, between) + at::l1_loss(from_last, between) +
                           at::l1_loss(warped(first, backward), last) + at::l1_loss(warped(last, forward), first);
    const Tensor wanted = perceive(between).to(at::kFloat);
    const Tensor perception = at::mse_loss(perceive(frame).to(at::kFloat), wanted);
    return Assessment{.loss = (reconstruction_weight * at::l1_loss(frame, between)) + (warping_weight * warping) +
                              (perception_weight * perception) + total_variation(forward) + total_variation(backward),
                      .outputs = {frame}};
  };
  return {{.assess = assess}};
}

}  // namespace

std::vector<Objective> super_slomo() {
  namespace parameter = sdk::parameter;
  return {{.name = "super-slomo",
           .summary = "Super SloMo: two U-Nets interpolate a frame, and a frozen VGG-16 of random weights judges it",
           .parameters = {parameter::at_most(1 << 14, parameter::integer("image_size", 352, 1 << unet_levels,
                                                                         "The frames' height and width.")),
                          parameter::at_most(4096, parameter::integer("hidden_size", 32, 1,
                                                                      "The channels of a U-Net's first level. "
                                                                      "The VGG starts with twice as many."))},
           .batch = slomo_batch,
           .build = build_slomo}};
}

}  // namespace gpuvet::ml::objectives
