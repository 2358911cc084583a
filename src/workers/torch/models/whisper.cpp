#include <fmt/format.h>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/layers/attention.hpp"
#include "workers/torch/layers/convolution.hpp"
#include "workers/torch/layers/norm.hpp"
#include "workers/torch/models/parts/stated.hpp"
#include "workers/torch/models/parts/tokens.hpp"

namespace gpuvet::ml::families {
namespace {

constexpr double whisper_epsilon = 1e-5;

class WhisperBlock {
 public:
  WhisperBlock(const Scope& scope, const Config& config, const Stated& stated, int64_t width)
      : heads_(config.integer("num_attention_heads")),
        activation_(stated.activation("activation_function", Activation::gelu)),
        dropout_(scope, stated.rate("dropout", 0)),
        attention_dropout_(scope, stated.rate("attention_dropout", 0)),
        inner_dropout_(scope, stated.rate("activation_dropout", 0)),
        attention_norm_(scope / "self_attn_layer_norm", width, whisper_epsilon),
        qkv_(scope / "self_attn", width, {{"q_proj", width}, {"k_proj", width}, {"v_proj", width}}, {.bias = false}),
        query_bias_(scope.tensor("self_attn.q_proj.bias", {width}, init::constant(0))),
        value_bias_(scope.tensor("self_attn.v_proj.bias", {width}, init::constant(0))),
        mix_(scope / "self_attn.out_proj", width, width),
        output_norm_(scope / "final_layer_norm", width, whisper_epsilon),
        up_(scope / "fc1", width, config.integer("intermediate_size")),
        down_(scope / "fc2", config.integer("intermediate_size"), width) {}

  /// Adds the branch that the block before left, and leaves one of its own.
  Branch operator()(Tensor& x, const Branch& left) const {
    const Tensor bias = at::cat({query_bias_, at::zeros_like(query_bias_), value_bias_});
    const Tensor packed = at::linear(attention_norm_.after_adding(x, left), qkv_.weight(), bias);
    const Tensor attended = attend(split_heads(packed, heads_, heads_), {.dropout = attention_dropout_.rate()});
    const Tensor normed = output_norm_.after_adding(x, mix_.branch(attended, dropout_.rate()));
    return down_.branch(inner_dropout_(up_(normed, activation_)), dropout_.rate());
  }

 private:
  int64_t heads_;
  Activation activation_;
  Dropout dropout_;
  Dropout attention_dropout_;
  Dropout inner_dropout_;
  Norm attention_norm_;
  Linear qkv_;
  Tensor query_bias_;
  Tensor value_bias_;
  Linear mix_;
  Norm output_norm_;
  Linear up_;
  Linear down_;
};

/// Sines and then cosines, of 1 down to 1/10,000 radians a position.
void fill_with_waves(Tensor& table) {
  const auto floats = table.options().dtype(at::kFloat);
  const Tensor angles =
      at::outer(at::arange(table.size(0), floats), at::logspace(0, -4, table.size(1) / 2, 10, floats));
  table.copy_(at::cat({angles.sin(), angles.cos()}, 1));
}

/// From [batch, bins, frames] to [batch, frames / 2, width]. As images one row high, the frames can be channels-last.
Layer frame_embedding(const Scope& scope, const Config& config, int64_t width) {
  // A parameter without a gradient, as in the reference. It is made first, so that no bucket of gradients waits for it.
  const Tensor positions =
      scope.tensor("embed_positions.weight", {config.integer("max_position_embeddings"), width}, fill_with_waves);
  const auto filter = [&](int64_t in, int64_t stride) {
    return Filter{.in = in, .out = width, .kernel = {1, 3}, .stride = {1, stride}, .padding = {0, 1}, .bias = true};
  };
  const Conv2d first(scope / "conv1", filter(config.integer("num_mel_bins"), 1));
  const Conv2d second(scope / "conv2", filter(width, 2));
  return [=](const Tensor& frames) {
    const Tensor x = second(first(frames.unsqueeze(2), Activation::gelu), Activation::gelu);
    return x.permute({0, 2, 3, 1}).flatten(1, 2).contiguous() + positions.detach().narrow(0, 0, x.size(3));
  };
}

Network build_whisper(const Scope& root, const Config& config) {
  const Stated stated(config, "whisper");
  stated.require("encoder_layerdrop", 0);
  stated.require("use_weighted_layer_sum", false);
  const int64_t width = shape::head_size(config) * config.integer("num_attention_heads");
  if (width % 2 != 0) {
    throw InputError(fmt::format("hidden_size is {}, and Whisper's sines and cosines need an even one", width));
  }
  if (const int64_t most = 2 * config.integer("max_position_embeddings"); config.integer("seq_len") > most) {
    throw InputError(fmt::format("this model has positions for {} frames (twice max_position_embeddings), not for {}",
                                 most, config.integer("seq_len")));
  }
  const Scope scope = root.starting_as(init::normal(0.02));
  const Scope encoder = scope / "encoder";
  const Layer embed = sequence({frame_embedding(encoder, config, width), Dropout(scope, stated.rate("dropout", 0))});
  std::vector<WhisperBlock> blocks;
  blocks.reserve(config.integer("num_hidden_layers"));
  for (int64_t layer = 0; layer < config.integer("num_hidden_layers"); ++layer) {
    blocks.emplace_back(encoder / "layers" / layer, config, stated, width);
  }
  const Norm norm(encoder / "layer_norm", width, whisper_epsilon);
  const int64_t projected = stated.size("classifier_proj_size", 256);
  const Linear projector(scope.as_head() / "projector", width, projected);
  const Linear head(scope.as_head() / "classifier", projected, config.integer("num_classes"));
  return [=](const Input& input) {
    Tensor x = embed(input.values);
    Branch left;
    for (const WhisperBlock& block : blocks) left = block(x, left);
    return Output{head(projector(norm.after_adding(x, left)).mean(1))};
  };
}

Sample spectrogram_sample(const Config& config) {
  return {.kind = Sample::Kind::features, .shape = {config.integer("num_mel_bins"), config.integer("seq_len")}};
}

}  // namespace

std::vector<Model> whisper() {
  const ParameterSpec bins =
      sdk::parameter::at_most(1 << 16, sdk::parameter::integer("num_mel_bins", 80, 1, "The values of each frame."));
  return {{.name = "whisper-tiny",
           .summary = "Whisper's encoder, with a linear head on its mean over time",
           .parameters = {shape::num_classes(2), shape::seq_len(3000), bins, shape::hidden_size(384),
                          shape::num_hidden_layers(4), shape::num_attention_heads(6), shape::intermediate_size(1536),
                          shape::max_position_embeddings(1500)},
           .sample = spectrogram_sample,
           .recipe = Recipe::adam,
           .build = build_whisper,
           .config_names = {{"d_model", "hidden_size"},
                            {"encoder_layers", "num_hidden_layers"},
                            {"encoder_attention_heads", "num_attention_heads"},
                            {"encoder_ffn_dim", "intermediate_size"},
                            {"max_source_positions", "max_position_embeddings"}},
           .checkpoint_name = [](const std::string& name) { return "model." + name; }}};
}

}  // namespace gpuvet::ml::families
