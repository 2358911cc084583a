#pragma once

#include "workers/torch/core/model.hpp"
#include "workers/torch/layers/norm.hpp"
#include "workers/torch/models/parts/stated.hpp"

namespace gpuvet::ml {

/// Of the layers in one block. The defaults are BERT's.
struct EncoderNames {
  const char* query = "attention.self.query";
  const char* key = "attention.self.key";
  const char* value = "attention.self.value";
  const char* mix = "attention.output.dense";
  const char* attention_norm = "attention.output.LayerNorm";
  const char* up = "intermediate.dense";
  const char* down = "output.dense";
  const char* output_norm = "output.LayerNorm";
};

struct EncoderOptions {
  double epsilon = 1e-12;
  Activation activation = Activation::gelu;
  /// Of the embeddings and the MLP's output.
  double dropout = 0.1;
  double attention_dropout = 0.1;
  /// Of the attention's output.
  double mix_dropout = 0.1;
};

/// From the keys that BERT and RoBERTa have.
EncoderOptions bert_options(const Stated& stated);

/// From the sum of a text's embeddings and its mask to its states, [batch, length, width].
using Encoder = std::function<Tensor(const Tensor& embedded, const Tensor& mask)>;

/// The norm below `embeddings`, and BERT's blocks, numbered below `layers`.
Encoder build_encoder(const Scope& embeddings, const Scope& layers, const Config& config, const EncoderOptions& options,
                      const EncoderNames& names = {});

/// BERT without a head.
struct Bert {
  /// [batch, length, width]
  Tensor operator()(const Input& input) const;

  EncoderOptions options;
  Embedding words;
  Embedding positions;
  Embedding segments;
  Encoder encoder;
};

/// Throws InputError.
Bert build_bert_body(const Scope& scope, const Config& config);

struct EncoderSize {
  int64_t width = 768;
  int64_t layers = 12;
  int64_t vocabulary = 30522;
  int64_t positions = 512;
  int64_t classes = 100;
};

/// Less `num_classes`.
std::vector<ParameterSpec> encoder_parameters(const EncoderSize& size);

/// All of a Model that the encoders have in common.
Model encoder_model(const char* name, const char* summary, const EncoderSize& size,
                    Network (*build)(const Scope&, const Config&));

}  // namespace gpuvet::ml
