#include "workers/torch/models/parts/encoder.hpp"

namespace gpuvet::ml::families {
namespace {

Network build_bert(const Scope& root, const Config& config) {
  const int64_t width = config.integer("hidden_size");
  const Scope scope = root.starting_as(init::normal(0.02));
  const Bert body = build_bert_body(scope / "bert", config);
  const Linear pooler(scope.as_head() / "bert.pooler.dense", width, width);
  const Linear head(scope.as_head() / "classifier", width, config.integer("num_classes"));
  return [=](const Input& input) { return Output{head(pooler(body(input).select(1, 0)).tanh())}; };
}

}  // namespace

std::vector<Model> bert() {
  const char* summary = "BERT, with a linear head on its pooled output";
  return {encoder_model("bert-base", summary, {}, build_bert),
          encoder_model("bert-large", summary, {.width = 1024, .layers = 24}, build_bert)};
}

}  // namespace gpuvet::ml::families
