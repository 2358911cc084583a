#include "workers/torch/models/parts/encoder.hpp"

namespace gpuvet::ml::families {
namespace {

/// Positions are counted from the one after it, and skip it wherever it stands.
constexpr int64_t padding_token = 1;

Network build_roberta(const Scope& root, const Config& config) {
  shape::require_positions(config, config.integer("seq_len"), padding_token + 1);
  const Stated stated(config, "roberta");
  stated.require("pad_token_id", padding_token);
  EncoderOptions options = bert_options(stated);
  // The published models' own, where a config.json that is silent means BERT's.
  if (!stated.has_checkpoint()) options.epsilon = 1e-5;
  const int64_t segment_count = stated.size("type_vocab_size", stated.has_checkpoint() ? 2 : 1);

  const int64_t width = config.integer("hidden_size");
  const int64_t vocabulary = config.integer("vocab_size");
  const Scope scope = root.starting_as(init::normal(0.02));
  const Scope table = scope / "roberta.embeddings";
  const Embedding words(table / "word_embeddings", vocabulary, width, stated.padding_token(padding_token, vocabulary));
  const Embedding positions(table / "position_embeddings", config.integer("max_position_embeddings"), width,
                            padding_token);
  const Embedding segments(table / "token_type_embeddings", segment_count, width);
  const Encoder encoder = build_encoder(table, scope / "roberta.encoder.layer", config, options);
  const Dropout dropout(scope, stated.rate("classifier_dropout", options.dropout));
  const Linear dense(scope.as_head() / "classifier.dense", width, width);
  const Linear head(scope.as_head() / "classifier.out_proj", width, config.integer("num_classes"));
  return [=](const Input& input) {
    const Tensor is_text = input.values != padding_token;
    const Tensor places = is_text.cumsum(1) * is_text + padding_token;
    const Tensor first = encoder(words(input.values) + segments.first(1) + positions(places), input.mask).select(1, 0);
    return Output{head(dropout(dense(dropout(first)).tanh()))};
  };
}

}  // namespace

std::vector<Model> roberta() {
  const auto sized = [](const char* name, int64_t width, int64_t layers) {
    return encoder_model(name, "RoBERTa, with the head of its sequence classifier",
                         {.width = width, .layers = layers, .vocabulary = 50265, .positions = 514}, build_roberta);
  };
  return {sized("roberta-base", 768, 12), sized("roberta-large", 1024, 24)};
}

}  // namespace gpuvet::ml::families
