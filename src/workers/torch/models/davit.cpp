#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/layers/attention.hpp"
#include "workers/torch/layers/starting_values.hpp"
#include "workers/torch/models/parts/stages.hpp"

// The blocks work on pixels: [batch, height, width, channels].
namespace gpuvet::ml::families {
namespace {

constexpr double davit_epsilon = 1e-5;
constexpr int64_t davit_window = 7;

/// With zeros below and to the right, up to a multiple of `size`.
Tensor in_whole_tiles(const Tensor& pixels, int64_t size) {
  const int64_t below = (size - (pixels.size(1) % size)) % size;
  const int64_t right = (size - (pixels.size(2) % size)) % size;
  return below + right == 0 ? pixels : at::constant_pad_nd(pixels, {0, 0, 0, right, 0, below});
}

/// Among the pixels of each window. As in timm, those of the padding are attended to.
Tensor window_attention(const Tensor& x, const Linear& qkv, int64_t heads) {
  const Tensor padded = in_whole_tiles(x, davit_window);
  const Tensor tiles = padded.unflatten(2, {-1, davit_window}).unflatten(1, {-1, davit_window}).transpose(2, 3);
  const Tensor windows = tiles.reshape({-1, davit_window * davit_window, x.size(3)});
  const Tensor attended = attend(split_heads(qkv(windows), heads, heads), {});
  const Tensor joined = attended.reshape(tiles.sizes()).transpose(2, 3).reshape(padded.sizes());
  return padded.sizes() == x.sizes() ? joined : joined.narrow(1, 0, x.size(1)).narrow(2, 0, x.size(2));
}

/// Among the channels of each head.
Tensor channel_attention(const Tensor& x, const Linear& qkv, int64_t heads) {
  const Heads split = split_heads(qkv(x.flatten(1, 2)), heads, heads);
  const Tensor key = split.key.flatten(0, 1);
  // Scaled within the product, since a sum over all pixels has little room in float16.
  const double scale = 1 / std::sqrt(static_cast<double>(key.size(2)));
  const Tensor shares = at::baddbmm(key.new_zeros({1}), key.mT(), split.value.flatten(0, 1), 0, scale).softmax(2);
  const Tensor mixed = at::bmm(split.query.flatten(0, 1), shares.mT());
  return mixed.unflatten(0, {-1, heads}).transpose(1, 2).reshape(x.sizes());
}

/// A depthwise convolution, as a branch whose bias the next norm adds.
class PositionFilter {
 public:
  PositionFilter(const Scope& scope, int64_t width)
      : filter_(scope, {.in = width, .out = width, .kernel = 3, .padding = 1, .groups = width}),
        bias_(scope.tensor("bias", {width}, StartingValues(scope, 9).bias)) {}

  Branch operator()(const Tensor& x) const { return {.values = as_pixels(filter_(as_image(x))), .bias = bias_}; }

 private:
  Conv2d filter_;
  Tensor bias_;
};

class DavitBlock {
 public:
  using Attention = Tensor (*)(const Tensor&, const Linear&, int64_t);

  DavitBlock(const Scope& scope, int64_t width, int64_t heads, Attention attention)
      : heads_(heads),
        attention_(attention),
        attention_positions_(scope / "cpe1.proj", width),
        attention_norm_(scope / "norm1", width, davit_epsilon),
        qkv_(linear(scope / "attn.qkv", width, 3 * width)),
        mix_(linear(scope / "attn.proj", width, width)),
        mlp_positions_(scope / "cpe2.proj", width),
        mlp_norm_(scope / "norm2", width, davit_epsilon),
        up_(linear(scope / "mlp.fc1", width, 4 * width)),
        down_(linear(scope / "mlp.fc2", 4 * width, width)) {}

  Tensor operator()(Tensor x) const {
    const Tensor attended = attention_(attention_norm_.after_adding(x, attention_positions_(x)), qkv_, heads_);
    x = x + mix_(attended);
    const Tensor inner = up_(mlp_norm_.after_adding(x, mlp_positions_(x)), Activation::gelu);
    return x + down_(inner);
  }

  /// The convolutions start as in torch.nn.
  static Linear linear(const Scope& scope, int64_t in, int64_t out) {
    return {scope.starting_as(init::normal(0.02)), in, out};
  }

 private:
  int64_t heads_;
  Attention attention_;
  PositionFilter attention_positions_;
  Norm attention_norm_;
  Linear qkv_;
  Linear mix_;
  PositionFilter mlp_positions_;
  Norm mlp_norm_;
  Linear up_;
  Linear down_;
};

Layer davit_stem(const Scope& scope, int64_t width) {
  const Conv2d project(scope / "conv", {.in = 3, .out = width, .kernel = 7, .stride = 4, .padding = 3, .bias = true});
  const Norm norm(scope / "norm", width, davit_epsilon);
  // Under autocast timm sums the first stage's branches in float32.
  return [=, type = scope.placement().type](const Tensor& image) { return norm(as_pixels(project(image))).to(type); };
}

Layer davit_downsampling(const Scope& scope, int64_t in, int64_t out) {
  const Norm norm(scope / "norm", in, davit_epsilon);
  const Conv2d project(scope / "conv", {.in = in, .out = out, .kernel = 2, .stride = 2, .bias = true});
  return [=](const Tensor& x) { return as_pixels(project(as_image(in_whole_tiles(norm(x), 2)))); };
}

Network build_davit(const Scope& scope, const Config& config) {
  const std::vector<int64_t> depths = for_each_stage(config, "depths");
  const std::vector<int64_t> widths = for_each_stage(config, "hidden_sizes");
  const int64_t head_size = config.integer("head_size");
  std::vector<Layer> layers{davit_stem(scope / "stem", widths[0])};
  for (unsigned stage = 0; stage < stage_count; ++stage) {
    const Scope place = scope / "stages" / stage;
    const int64_t width = widths[stage];
    if (width % head_size != 0) {
      throw InputError(fmt::format("hidden_sizes ({}) must be multiples of head_size ({})", width, head_size));
    }
    if (stage > 0) layers.push_back(davit_downsampling(place / "downsample", widths[stage - 1], width));
    for (int64_t pair = 0; pair < depths[stage]; ++pair) {
      layers.emplace_back(DavitBlock(place / "blocks" / pair / 0, width, width / head_size, window_attention));
      layers.emplace_back(DavitBlock(place / "blocks" / pair / 1, width, width / head_size, channel_attention));
    }
  }
  return classifier_of({sequence(layers), as_image, global_mean,
                        Norm(scope / "head.norm", widths.back(), davit_epsilon),
                        DavitBlock::linear(scope.as_head() / "head.fc", widths.back(), config.integer("num_classes"))});
}

}  // namespace

std::vector<Model> davit() {
  std::vector<ParameterSpec> parameters = staged_parameters({1, 1, 9, 1}, {192, 384, 768, 1536}, 1);
  parameters.push_back(sdk::parameter::integer("head_size", 32, 1, "The channels of an attention head."));
  return {{.name = "davit_large",
           .summary = "DaViT, as in timm. Each of its `depths` is a pair of blocks, for windows and for channels",
           .parameters = parameters,
           .sample = image_sample,
           .build = build_davit}};
}

}  // namespace gpuvet::ml::families
