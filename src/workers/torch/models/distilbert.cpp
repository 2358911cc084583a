#include "workers/torch/models/parts/encoder.hpp"

namespace gpuvet::ml::families {
namespace {

constexpr EncoderNames names{.query = "attention.q_lin",
                             .key = "attention.k_lin",
                             .value = "attention.v_lin",
                             .mix = "attention.out_lin",
                             .attention_norm = "sa_layer_norm",
                             .up = "ffn.lin1",
                             .down = "ffn.lin2",
                             .output_norm = "output_layer_norm"};

Network build_distilbert(const Scope& root, const Config& config) {
  shape::require_positions(config, config.integer("seq_len"));
  const Stated stated(config, "distilbert");
  stated.require("sinusoidal_pos_embds", false);
  const EncoderOptions options{.activation = stated.activation("activation", Activation::gelu),
                               .dropout = stated.rate("dropout", 0.1),
                               .attention_dropout = stated.rate("attention_dropout", 0.1),
                               .mix_dropout = 0};
  const int64_t width = config.integer("hidden_size");
  const int64_t vocabulary = config.integer("vocab_size");
  const Scope scope = root.starting_as(init::normal(0.02));
  const Scope table = scope / "distilbert.embeddings";
  const Embedding words(table / "word_embeddings", vocabulary, width, stated.padding_token(0, vocabulary));
  const Embedding positions(table / "position_embeddings", config.integer("max_position_embeddings"), width);
  const Encoder encoder = build_encoder(table, scope / "distilbert.transformer.layer", config, options, names);
  const Linear dense(scope.as_head() / "pre_classifier", width, width);
  const Dropout dropout(scope, stated.rate("seq_classif_dropout", 0.2));
  const Linear head(scope.as_head() / "classifier", width, config.integer("num_classes"));
  return [=](const Input& input) {
    const Tensor first = encoder(words(input.values) + positions.first(input.values.size(1)), input.mask).select(1, 0);
    return Output{head(dropout(dense(first, Activation::relu)))};
  };
}

}  // namespace

std::vector<Model> distilbert() {
  Model model = encoder_model("distilbert", "DistilBERT, with the head of its sequence classifier",
                              {.layers = 6, .classes = 2}, build_distilbert);
  model.config_names = {{"dim", "hidden_size"},
                        {"n_layers", "num_hidden_layers"},
                        {"n_heads", "num_attention_heads"},
                        {"hidden_dim", "intermediate_size"}};
  return {model};
}

}  // namespace gpuvet::ml::families
