#include "base/error.hpp"
#include "workers/torch/layers/token_loss.hpp"
#include "workers/torch/models/parts/decoder.hpp"
#include "workers/torch/models/parts/tokens.hpp"

namespace gpuvet::ml::objectives {
namespace {

/// The rows before it belong to no position.
constexpr int64_t opt_first_place = 2;

Decoder opt_decoder(const Scope& scope, const Config& config) {
  constexpr double epsilon = 1e-5;
  constexpr double dropout = 0.1;
  constexpr int64_t padding_token = 1;
  const int64_t heads = config.integer("num_attention_heads");
  const int64_t width = config.integer("hidden_size");
  const int64_t vocabulary = config.integer("vocab_size");
  const auto block = [&](const Scope& layer) {
    const auto mlp = [&] {
      const Linear up(layer / "fc1", width, 4 * width);
      return plain_mlp(layer, up, Activation::relu, Linear(layer / "fc2", 4 * width, width), dropout);
    };
    return DecoderBlock{
        .attention_norm = Norm(layer / "self_attn_layer_norm", width, epsilon),
        .qkv = Linear(layer / "self_attn", width, {{"q_proj", width}, {"k_proj", width}, {"v_proj", width}}),
        .mix = Linear(layer / "self_attn.out_proj", width, width),
        .mlp_norm = Norm(layer / "final_layer_norm", width, epsilon),
        .mlp = mlp()};
  };
  return {
      .mode = &scope.mode(),
      .shape = {.heads = heads, .key_heads = heads, .head_size = shape::head_size(config)},
      .dropout = {.mix = dropout},
      .words = Embedding(scope / "embed_tokens", vocabulary, width, padding_token < vocabulary ? padding_token : -1),
      .positions =
          Embedding(scope / "embed_positions", opt_first_place + config.integer("max_position_embeddings"), width),
      .blocks = decoder_blocks(scope / "layers", config, block),
      .final_norm = Norm(scope / "final_layer_norm", width, epsilon),
      .ties_words = true};
}

std::vector<Phase> build_opt(const Scope& root, const Config& config, Collectives& /*ranks*/) {
  shape::require_positions(config, config.integer("seq_len"));
  if (config.integer("seq_len") < 2)
    throw InputError("seq_len must be at least 2, or there is no next token to predict");
  const Decoder decoder = opt_decoder(root.starting_as(init::normal(0.02)) / "model.decoder", config);
  return {{.assess = [decoder](const std::vector<Tensor>& batch) {
    const Tensor& tokens = batch[0];
    const Tensor places = at::arange(opt_first_place, opt_first_place + tokens.size(1), tokens.options());
    const Tensor states = decoder(tokens, places, [&](const Tensor& qkv, std::size_t) {
      return attend(split_heads(qkv, decoder.shape.heads, decoder.shape.key_heads), {.causal = true});
    });
    return assess_tokens(*decoder.mode, states.slice(1, 0, -1).contiguous(), decoder.words.weight(), {},
                         tokens.slice(1, 1));
  }}};
}

Objective opt_of(const char* name, int64_t width, int64_t layers) {
  return {
      .name = name,
      .summary = "OPT, predicting each next token",
      .parameters = {shape::seq_len(1024), shape::hidden_size(width), shape::num_hidden_layers(layers),
                     shape::num_attention_heads(32), shape::vocab_size(50272), shape::max_position_embeddings(2048)},
      .batch = [](const Config& config, int64_t size,
                  const Placement& placement) { return std::vector{random_tokens(config, size, placement)}; },
      .build = build_opt};
}

}  // namespace

std::vector<Objective> opt() { return {opt_of("opt-1_3b", 2048, 24), opt_of("opt-6_7b", 4096, 32)}; }

}  // namespace gpuvet::ml::objectives
