#include <algorithm>
#include <cmath>
#include <limits>

#include "workers/torch/layers/attention.hpp"
#include "workers/torch/layers/norm.hpp"
#include "workers/torch/layers/token_loss.hpp"
#include "workers/torch/models/parts/tokens.hpp"

namespace gpuvet::ml::objectives {
namespace t5_parts {
namespace {

constexpr double dropout_rate = 0.1;
constexpr int64_t bucket_count = 32;
constexpr LinearOptions no_bias{.bias = false};

struct Shape {
  int64_t width;
  int64_t heads;
  int64_t head_size;
  int64_t inner;
  int64_t layers;
  int64_t length;
};

Init by_fan_in(int64_t inputs) { return init::normal(1 / std::sqrt(static_cast<double>(inputs))); }

Norm rms_norm_in(const Scope& scope, const Shape& shape) { return {scope, shape.width, 1e-6, Norm::Kind::rms}; }

/// Half of the buckets hold one distance each, and the rest ever more, up to 128.
int64_t bucket_of(int64_t distance, int64_t buckets) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  const auto octaves = [&](int64_t end) { return std::log2(static_cast<double>(end) / static_cast<double>(exact)); };
  const double spread = octaves(distance) * static_cast<double>(buckets - exact) / octaves(128);
  return std::min(exact + static_cast<int64_t>(spread), buckets - 1);
}

/// What each head adds to a score for the distance from the query to the key.
class DistanceBias {
 public:
  DistanceBias(const Scope& scope, const Shape& shape, bool is_causal)
      : is_causal_(is_causal), table_(scope.starting_as(by_fan_in(shape.width)), bucket_count, shape.heads) {
    constexpr int64_t each_way = bucket_count / 2;
    std::vector<int64_t> buckets;
    for (int64_t ahead = 1 - shape.length; ahead < (is_causal ? 1 : shape.length); ++ahead) {
      buckets.push_back(ahead > 0 ? each_way + bucket_of(ahead, each_way)
                                  : bucket_of(-ahead, is_causal ? bucket_count : each_way));
    }
    buckets_ = at::tensor(buckets).to(scope.placement().device);
  }

  /// [1, heads, length, length]. Its rows are shifts of one row, which spares the backward pass a sort of them all.
  Tensor operator()() const {
    Tensor by_distance = table_(buckets_).t();
    if (is_causal_) {
      by_distance =
          at::constant_pad_nd(by_distance, {0, buckets_.size(0) - 1}, -std::numeric_limits<double>::infinity());
    }
    return by_distance.contiguous().unfold(1, (by_distance.size(1) + 1) / 2, 1).flip(1).contiguous().unsqueeze(0);
  }

 private:
  bool is_causal_;
  Embedding table_;
  Tensor buckets_;
};

/// A part of a block: from the norm of the sum so far to what is added to it.
struct Sublayer {
  Norm norm;
  /// `memory` is the encoder's output, which only the decoder has.
  std::function<Branch(const Tensor& x, const Tensor& bias, const Tensor& memory)> add;
};

/// T5 does not scale the scores. Its queries start smaller instead.
Tensor attend_unscaled(const Heads& heads, const std::optional<Tensor>& bias, const Dropout& dropout) {
  return at::scaled_dot_product_attention(heads.query, heads.key, heads.value, bias, dropout.rate(), false, 1.0)
      .transpose(1, 2)
      .flatten(2);
}

Sublayer self_attention(const Scope& layer, const Shape& shape) {
  const Norm norm = rms_norm_in(layer / "layer_norm", shape);
  const Scope scope = layer.starting_as(by_fan_in(shape.width)) / "SelfAttention";
  const Init packed_init = [&](Tensor& weight) {
    by_fan_in(shape.width)(weight);
    weight.narrow(0, 0, shape.width).div_(std::sqrt(static_cast<double>(shape.head_size)));
  };
  const Linear qkv(scope.starting_as(packed_init), shape.width,
                   {{"q", shape.width}, {"k", shape.width}, {"v", shape.width}}, no_bias);
  const Linear mix(scope / "o", shape.width, shape.width, no_bias);
  const Dropout dropout(scope, dropout_rate);
  return {norm, [=](const Tensor& x, const Tensor& bias, const Tensor&) {
            const Heads heads = split_heads(qkv(x), shape.heads, shape.heads);
            return mix.branch(attend_unscaled(heads, bias, dropout), dropout.rate());
          }};
}

Sublayer cross_attention(const Scope& layer, const Shape& shape) {
  const Norm norm = rms_norm_in(layer / "layer_norm", shape);
  const Scope scope = layer.starting_as(by_fan_in(shape.width)) / "EncDecAttention";
  const Linear query(scope.starting_as(by_fan_in(shape.width * shape.head_size)) / "q", shape.width, shape.width,
                     no_bias);
  const Linear key_value(scope, shape.width, {{"k", shape.width}, {"v", shape.width}}, no_bias);
  const Linear mix(scope / "o", shape.width, shape.width, no_bias);
  const Dropout dropout(scope, dropout_rate);
  return {norm, [=](const Tensor& x, const Tensor&, const Tensor& memory) {
            const std::vector<Tensor> seen = key_value(memory).unflatten(2, {2 * shape.heads, -1}).chunk(2, 2);
            const Heads heads{.query = query(x).unflatten(2, {shape.heads, -1}).transpose(1, 2),
                              .key = seen[0].transpose(1, 2),
                              .value = seen[1].transpose(1, 2)};
            return mix.branch(attend_unscaled(heads, std::nullopt, dropout), dropout.rate());
          }};
}

Sublayer feed_forward(const Scope& layer, const Shape& shape) {
  const Norm norm = rms_norm_in(layer / "layer_norm", shape);
  const Scope scope = layer / "DenseReluDense";
  const Linear up(scope.starting_as(by_fan_in(shape.width)) / "wi", shape.width, shape.inner, no_bias);
  const Linear down(scope.starting_as(by_fan_in(shape.inner)) / "wo", shape.inner, shape.width, no_bias);
  const Dropout dropout(scope, dropout_rate);
  return {norm, [=](const Tensor& x, const Tensor&, const Tensor&) {
            return down.branch(dropout(up(x, Activation::relu)), dropout.rate());
          }};
}

using Stack = std::function<Tensor(const Tensor& embedded, const Tensor& memory)>;

Stack build_stack(const Scope& scope, const Shape& shape, bool is_decoder) {
  const DistanceBias distance_bias(scope / "block.0.layer.0.SelfAttention.relative_attention_bias", shape, is_decoder);
  std::vector<Sublayer> sublayers;
  for (int64_t block = 0; block < shape.layers; ++block) {
    const Scope layers = scope / "block" / block / "layer";
    sublayers.push_back(self_attention(layers / "0", shape));
    if (is_decoder) sublayers.push_back(cross_attention(layers / "1", shape));
    sublayers.push_back(feed_forward(layers / (is_decoder ? "2" : "1"), shape));
  }
  const Norm final_norm = rms_norm_in(scope / "final_layer_norm", shape);
  const Dropout dropout(scope, dropout_rate);
  return [=](const Tensor& embedded, const Tensor& memory) {
    const Tensor bias = distance_bias();
    Tensor sum = dropout(embedded);
    Branch left;
    for (const Sublayer& sublayer : sublayers) left = sublayer.add(sublayer.norm.after_adding(sum, left), bias, memory);
    return dropout(final_norm.after_adding(sum, left));
  };
}

std::vector<Phase> build(const Scope& scope, const Config& config, Collectives& /*ranks*/) {
  const Shape shape{.width = config.integer("hidden_size"),
                    .heads = config.integer("num_attention_heads"),
                    .head_size = shape::head_size(config),
                    .inner = config.integer("intermediate_size"),
                    .layers = config.integer("num_hidden_layers"),
                    .length = config.integer("seq_len")};
  const Embedding words(scope / "shared", config.integer("vocab_size"), shape.width);
  const Stack encoder = build_stack(scope / "encoder", shape, false);
  const Stack decoder = build_stack(scope / "decoder", shape, true);
  return {{.assess = [=, mode = &scope.mode()](const std::vector<Tensor>& batch) {
    const Tensor& labels = batch[1];
    // The decoder reads token 0, and then the labels.
    const Tensor written = at::constant_pad_nd(labels, {1, 0}).slice(1, 0, -1).contiguous();
    const Tensor memory = encoder(words(batch[0]), {});
    const Tensor states = decoder(words(written), memory) / std::sqrt(static_cast<double>(shape.width));
    return assess_tokens(*mode, states, words.weight(), {}, labels);
  }}};
}

}  // namespace
}  // namespace t5_parts

std::vector<Objective> t5() {
  return {{.name = "t5-small",
           .summary = "T5's encoder and decoder, from one sequence to another as long",
           .parameters = {shape::seq_len(1024), shape::hidden_size(512), shape::num_hidden_layers(6),
                          shape::num_attention_heads(8), shape::intermediate_size(2048), shape::vocab_size(32128)},
           .batch = random_tokens_and_labels,
           .build = t5_parts::build}};
}

}  // namespace gpuvet::ml::objectives
