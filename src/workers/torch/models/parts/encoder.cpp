#include "workers/torch/models/parts/encoder.hpp"

#include "workers/torch/layers/attention.hpp"

namespace gpuvet::ml {
namespace {

class EncoderBlock {
 public:
  EncoderBlock(const Scope& scope, int64_t width, int64_t inner, int64_t heads, const EncoderOptions& options,
               const EncoderNames& names)
      : heads_(heads),
        mode_(&scope.mode()),
        options_(options),
        qkv_(scope, width, {{names.query, width}, {names.key, width}, {names.value, width}}),
        mix_(scope / names.mix, width, width),
        attention_norm_(scope / names.attention_norm, width, options.epsilon),
        up_(scope / names.up, width, inner),
        down_(scope / names.down, inner, width),
        output_norm_(scope / names.output_norm, width, options.epsilon) {}

  Tensor operator()(Tensor x, const Tensor& mask) const {
    const Tensor attended = attend(split_heads(qkv_(x), heads_, heads_),
                                   {.mask = mask, .dropout = mode_->dropped(options_.attention_dropout)});
    x = attention_norm_.after_adding(x, mix_.branch(attended, mode_->dropped(options_.mix_dropout)));
    return output_norm_.after_adding(x, down_.branch(up_(x, options_.activation), mode_->dropped(options_.dropout)));
  }

 private:
  int64_t heads_;
  const Mode* mode_;
  EncoderOptions options_;
  Linear qkv_;
  Linear mix_;
  Norm attention_norm_;
  Linear up_;
  Linear down_;
  Norm output_norm_;
};

}  // namespace

EncoderOptions bert_options(const Stated& stated) {
  stated.require("position_embedding_type", "absolute");
  stated.require("is_decoder", false);
  stated.require("add_cross_attention", false);
  const EncoderOptions usual;
  const double dropout = stated.rate("hidden_dropout_prob", usual.dropout);
  return {.epsilon = stated.positive("layer_norm_eps", usual.epsilon),
          .activation = stated.activation("hidden_act", usual.activation),
          .dropout = dropout,
          .attention_dropout = stated.rate("attention_probs_dropout_prob", usual.attention_dropout),
          .mix_dropout = dropout};
}

Encoder build_encoder(const Scope& embeddings, const Scope& layers, const Config& config, const EncoderOptions& options,
                      const EncoderNames& names) {
  const int64_t heads = config.integer("num_attention_heads");
  const int64_t width = shape::head_size(config) * heads;
  const Norm norm(embeddings / "LayerNorm", width, options.epsilon);
  const Dropout dropout(embeddings, options.dropout);
  std::vector<EncoderBlock> blocks;
  blocks.reserve(config.integer("num_hidden_layers"));
  for (int64_t layer = 0; layer < config.integer("num_hidden_layers"); ++layer) {
    blocks.emplace_back(layers / layer, width, config.integer("intermediate_size"), heads, options, names);
  }
  return [=](const Tensor& embedded, const Tensor& mask) {
    Tensor x = dropout(norm(embedded));
    for (const EncoderBlock& block : blocks) x = block(x, mask);
    return x;
  };
}

Tensor Bert::operator()(const Input& input) const {
  return encoder(words(input.values) + (positions.first(input.values.size(1)) + segments.first(1)), input.mask);
}

Bert build_bert_body(const Scope& scope, const Config& config) {
  shape::require_positions(config, config.integer("seq_len"));
  const Stated stated(config, "bert");
  const EncoderOptions options = bert_options(stated);
  const int64_t width = config.integer("hidden_size");
  const int64_t vocabulary = config.integer("vocab_size");
  const Scope table = scope / "embeddings";
  return {.options = options,
          .words = Embedding(table / "word_embeddings", vocabulary, width, stated.padding_token(0, vocabulary)),
          .positions = Embedding(table / "position_embeddings", config.integer("max_position_embeddings"), width),
          .segments = Embedding(table / "token_type_embeddings", stated.size("type_vocab_size", 2), width),
          .encoder = build_encoder(table, scope / "encoder.layer", config, options)};
}

std::vector<ParameterSpec> encoder_parameters(const EncoderSize& size) {
  constexpr int64_t head_size = 64;
  return {shape::seq_len(),
          shape::hidden_size(size.width),
          shape::num_hidden_layers(size.layers),
          shape::num_attention_heads(size.width / head_size),
          shape::intermediate_size(4 * size.width),
          shape::vocab_size(size.vocabulary),
          shape::max_position_embeddings(size.positions)};
}

Model encoder_model(const char* name, const char* summary, const EncoderSize& size,
                    Network (*build)(const Scope&, const Config&)) {
  std::vector<ParameterSpec> parameters = encoder_parameters(size);
  parameters.insert(parameters.begin(), shape::num_classes(size.classes));
  return {.name = name,
          .summary = summary,
          .parameters = parameters,
          .sample = token_sample,
          .recipe = Recipe::adamw,
          .build = build,
          .has_fp8 = true};
}

}  // namespace gpuvet::ml
