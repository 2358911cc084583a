#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "workers/sdk/parameters.hpp"
#include "workers/torch/kernels/fused.hpp"
#include "workers/torch/layers/chunked_attention.hpp"
#include "workers/torch/layers/fused.hpp"
#include "workers/torch/layers/norm.hpp"
#include "workers/torch/layers/reversible.hpp"
#include "workers/torch/layers/token_loss.hpp"
#include "workers/torch/models/parts/tokens.hpp"

namespace gpuvet::ml::objectives {
namespace reformer_parts {
namespace {

constexpr double dropout_rate = 0.05;
constexpr double epsilon = 1e-12;
constexpr LinearOptions no_bias{.bias = false};

struct Shape {
  int64_t width;
  int64_t heads;
  int64_t head_size;
  int64_t inner;
  int64_t length;
  int64_t chunk_length;
  int64_t buckets;

  int64_t attention_width() const { return heads * head_size; }
  double score_scale() const { return 1 / std::sqrt(static_cast<double>(head_size)); }
};

Shape shape_of(const Config& config) {
  const Shape shape{.width = config.integer("hidden_size"),
                    .heads = config.integer("num_attention_heads"),
                    .head_size = config.integer("attention_head_size"),
                    .inner = config.integer("intermediate_size"),
                    .length = config.integer("seq_len"),
                    .chunk_length = config.integer("chunk_length"),
                    .buckets = config.integer("num_buckets")};
  if (shape.length % shape.chunk_length != 0 || shape.length == shape.chunk_length) {
    throw InputError(fmt::format("seq_len ({}) must be two or more whole chunks of chunk_length ({})", shape.length,
                                 shape.chunk_length));
  }
  if (shape.buckets % 2 != 0) throw InputError(fmt::format("num_buckets ({}) must be even", shape.buckets));
  if (shape.width < 4) throw InputError(fmt::format("hidden_size ({}) must be at least 4", shape.width));
  return shape;
}

/// A quarter of a position's vector stands for its chunk, and the rest for its place in that.
Layer embedding(const Scope& scope, const Shape& shape, int64_t vocabulary) {
  const Embedding words(scope / "word_embeddings", vocabulary, shape.width);
  const int64_t chunks = shape.length / shape.chunk_length;
  const int64_t quarter = shape.width / 4;
  const Scope axes = scope / "position_embeddings.weights";
  const Tensor of_chunk = axes.tensor("0", {chunks, 1, quarter}, init::normal(1));
  const Tensor of_place = axes.tensor("1", {1, shape.chunk_length, shape.width - quarter}, init::normal(1));
  const Dropout dropout(scope, dropout_rate);
  return [=](const Tensor& tokens) {
    const Tensor grid = at::cat({of_chunk.expand({-1, shape.chunk_length, -1}), of_place.expand({chunks, -1, -1})}, 2);
    // A sample loses a place in all of its chunks at once.
    const Tensor kept = dropout(at::ones({tokens.size(0), 1, shape.chunk_length, 1}, grid.options()));
    return dropout(words(tokens)) + (grid * kept).flatten(1, 2);
  };
}

ReversibleStep local_attention(const Scope& scope, const Shape& shape) {
  const Linear query(scope / "query", shape.width, shape.attention_width(), no_bias);
  const Linear key(scope / "key", shape.width, shape.attention_width(), no_bias);
  const Linear value(scope / "value", shape.width, shape.attention_width(), no_bias);
  return [=, mode = &scope.mode()](const Tensor& x, Draws& draws) {
    const Tensor in_order = at::arange(x.size(1), x.options().dtype(at::kLong)).expand({x.size(0), shape.heads, -1});
    return attend_in_chunks(
        *mode, query(x), at::linear(x, key.weight() * shape.score_scale()), value(x),
        {.order = in_order, .chunk_length = shape.chunk_length, .dropout = [&](const Tensor& weights) {
           return draws.dropout(weights, mode->dropped(dropout_rate));
         }});
  };
}

/// The positions by bucket. Of `directions`, [heads, head size, buckets / 2], and their opposites, the one nearest to a
/// vector is its bucket.
Tensor order_by_hash(const Tensor& vectors, const Tensor& directions) {
  const Tensor by_head = vectors.detach().view({-1, directions.size(0), directions.size(1)}).transpose(0, 1);
  const Tensor buckets = at::bmm(by_head, at::cat({directions, -directions}, 2)).argmax(2).to(at::kInt);
  return buckets.view({-1, vectors.size(0), vectors.size(1)}).argsort(true, 2).transpose(0, 1).contiguous();
}

/// Each head's vector, with a root mean square of the scores' scale.
Tensor as_keys(const Mode& mode, const Tensor& vectors, const Shape& shape) {
  constexpr double key_epsilon = 1e-6;
  Tensor rows = vectors.view({-1, shape.head_size});
  const Tensor scale = at::full({shape.head_size}, shape.score_scale(), vectors.options());
  const bool fuses = fused::serves(mode, rows, shape.head_size) && shape.head_size <= kernels::max_norm_width;
  const Tensor keys = fuses ? fused::add_norm(rows, {}, scale, {}, key_epsilon)
                            : at::rms_norm(rows, {shape.head_size}, scale, key_epsilon);
  return keys.to(vectors.scalar_type()).view(vectors.sizes());
}

ReversibleStep hashed_attention(const Scope& scope, const Shape& shape, const Config& config) {
  const Linear query_key(scope / "query_key", shape.width, shape.attention_width(), no_bias);
  const Linear value(scope / "value", shape.width, shape.attention_width(), no_bias);
  const std::vector<int64_t> sizes{shape.heads, shape.head_size, shape.buckets / 2};
  Tensor fixed;
  if (config.has("hash_seed") && !scope.placement().device.is_meta()) {
    const auto seed = static_cast<std::uint64_t>(config.integer("hash_seed"));
    fixed = at::randn(sizes, at::detail::createCPUGenerator(seed)).to(scope.placement().device, scope.placement().type);
  }
  return [=, mode = &scope.mode()](const Tensor& x, Draws& draws) {
    const Tensor queries = query_key(x);
    const Tensor order = draws.kept(
        [&] { return order_by_hash(queries, fixed.defined() ? fixed : at::randn(sizes, queries.options())); });
    return attend_in_chunks(*mode, queries, as_keys(*mode, queries, shape), value(x),
                            {.order = order, .chunk_length = shape.chunk_length, .sees_itself = false});
  };
}

ReversibleStep attention_step(const Scope& scope, const Shape& shape, const Config& config, bool hashes) {
  const Norm norm(scope / "layer_norm", shape.width, epsilon);
  const Scope inner = scope / "self_attention";
  const ReversibleStep attention = hashes ? hashed_attention(inner, shape, config) : local_attention(inner, shape);
  const Linear mix(scope / "output.dense", shape.attention_width(), shape.width, no_bias);
  return [=, mode = &scope.mode()](const Tensor& x, Draws& draws) {
    return draws.dropout(mix(attention(norm(x), draws)), mode->dropped(dropout_rate));
  };
}

ReversibleStep feed_forward_step(const Scope& scope, const Shape& shape) {
  const Norm norm(scope / "layer_norm", shape.width, epsilon);
  const Linear up(scope / "dense.dense", shape.width, shape.inner);
  const Linear down(scope / "output.dense", shape.inner, shape.width);
  return [=, mode = &scope.mode()](const Tensor& x, Draws& draws) {
    const double rate = mode->dropped(dropout_rate);
    return draws.dropout(down(draws.dropout(up(norm(x), Activation::relu), rate)), rate);
  };
}

std::vector<Phase> build(const Scope& root, const Config& config, Collectives& /*ranks*/) {
  const Shape shape = shape_of(config);
  const int64_t vocabulary = config.integer("vocab_size");
  const Scope scope = root.starting_as(init::normal(0.02));
  const Layer embed = embedding(scope / "reformer.embeddings", shape, vocabulary);
  std::vector<ReversibleStep> steps;
  for (int64_t index = 0; index < config.integer("num_hidden_layers"); ++index) {
    const Scope layer = scope / "reformer.encoder.layers" / index;
    steps.push_back(attention_step(layer / "attention", shape, config, index % 2 == 1));
    steps.push_back(feed_forward_step(layer / "feed_forward", shape));
  }
  const Norm norm(scope / "reformer.encoder.layer_norm", 2 * shape.width, epsilon);
  const Dropout dropout(scope, dropout_rate);
  const Linear head(scope / "lm_head.decoder", 2 * shape.width, vocabulary, no_bias);
  const Tensor bias = scope.tensor("lm_head.bias", {vocabulary}, init::constant(0));
  return {{.assess = [=, mode = &scope.mode()](const std::vector<Tensor>& batch) {
    return assess_tokens(*mode, dropout(norm(run_reversibly(steps, embed(batch[0])))), head.weight(), bias, batch[1]);
  }}};
}

ParameterSpec size(const char* name, int64_t fallback, int64_t least, const char* help) {
  return sdk::parameter::at_most(1 << 12, sdk::parameter::integer(name, fallback, least, help));
}

}  // namespace
}  // namespace reformer_parts

std::vector<Objective> reformer() {
  using reformer_parts::size;
  return {{.name = "reformer",
           .summary = "Reformer, with local and hashed attention in turn, and a label at every position",
           .parameters = {shape::seq_len(4096), shape::hidden_size(256), shape::num_hidden_layers(6),
                          shape::num_attention_heads(12), size("attention_head_size", 64, 1, "The width of a head."),
                          shape::intermediate_size(512), shape::vocab_size(320),
                          size("chunk_length", 64, 1, "A position sees its own chunk and the one before."),
                          size("num_buckets", 128, 2, "The buckets that positions are hashed into."),
                          sdk::parameter::integer("hash_seed", std::nullopt, 0,
                                                  "Fixes the hash. Unset, each layer draws a new one in every step.")},
           .batch = random_tokens_and_labels,
           .build = reformer_parts::build}};
}

}  // namespace gpuvet::ml::objectives
