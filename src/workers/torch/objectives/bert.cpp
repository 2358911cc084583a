#include "workers/torch/layers/token_loss.hpp"
#include "workers/torch/models/parts/encoder.hpp"
#include "workers/torch/models/parts/tokens.hpp"

namespace gpuvet::ml::objectives {
namespace {

std::vector<Phase> build_masked_bert(const Scope& root, const Config& config, Collectives& /*ranks*/) {
  const int64_t width = config.integer("hidden_size");
  const Scope scope = root.starting_as(init::normal(0.02));
  const Bert body = build_bert_body(scope / "bert", config);
  const Scope head = scope / "cls.predictions";
  const Linear dense(head / "transform.dense", width, width);
  const Norm norm(head / "transform.LayerNorm", width, body.options.epsilon);
  const Tensor bias = head.tensor("bias", {config.integer("vocab_size")}, init::constant(0));
  return {{.assess = [=, mode = &scope.mode()](const std::vector<Tensor>& batch) {
    const Tensor states = norm(dense(body({batch[0]}), body.options.activation).to(bias.scalar_type()));
    return assess_tokens(*mode, states, body.words.weight(), bias, batch[1]);
  }}};
}

}  // namespace

std::vector<Objective> bert() {
  return {{.name = "bert-mlm",
           .summary = "BERT with its language-model head, and a label at every position",
           .parameters = encoder_parameters({}),
           .batch = random_tokens_and_labels,
           .build = build_masked_bert}};
}

}  // namespace gpuvet::ml::objectives
