#include "workers/torch/layers/token_loss.hpp"

#include "workers/torch/kernels/cross_entropy.hpp"
#include "workers/torch/layers/derivative.hpp"
#include "workers/torch/layers/fused.hpp"
#include "workers/torch/layers/kernel_arguments.hpp"

namespace gpuvet::ml {
namespace {

Tensor fused_cross_entropy(const Tensor& padded, int64_t classes, const Tensor& given_labels) {
  const Tensor logits = kernels::dense(padded);
  const kernels::Matrix matrix = kernels::rows_of(logits, logits.size(-1));
  TORCH_CHECK(given_labels.numel() == matrix.rows, "each position needs one label");
  const auto pass = [=, labels = given_labels.contiguous(), log_sums = kernels::floats(matrix.rows, logits)] {
    return kernels::CrossEntropyPass{.matrix = matrix,
                                     .classes = static_cast<int>(classes),
                                     .logits = kernels::array(logits),
                                     .labels = labels.const_data_ptr<int64_t>(),
                                     .log_sums = log_sums.data_ptr<float>()};
  };
  const Tensor losses = kernels::floats(matrix.rows, logits);
  kernels::cross_entropy(kernels::current_queue(), pass(), losses.data_ptr<float>());
  kernels::check_launch();
  Tensor loss = losses.mean();
  set_derivative({loss}, {logits}, [=](const std::vector<Tensor>& incoming) {
    std::vector<Tensor> out{at::empty(logits.sizes(), logits.options())};
    kernels::cross_entropy_backward(kernels::current_queue(), pass(), incoming[0].const_data_ptr<float>(),
                                    kernels::array(out[0]));
    kernels::check_launch();
    return out;
  });
  return loss;
}

}  // namespace

Assessment assess_tokens(const Mode& mode, const Tensor& states, const Tensor& words, const Tensor& bias,
                         const Tensor& labels) {
  const int64_t vocabulary = words.size(0);
  // The fast products, like our kernels, need rows of whole packs.
  const int64_t spare = mode.fused ? (kernels::pack - (vocabulary % kernels::pack)) % kernels::pack : 0;
  const Tensor padded = spare == 0 ? at::linear(states, words, bias)
                                   : at::linear(states, at::constant_pad_nd(words, {0, 0, 0, spare}),
                                                bias.defined() ? at::constant_pad_nd(bias, {0, spare}) : bias);
  const Tensor logits = spare == 0 ? padded : padded.narrow(2, 0, vocabulary);
  return {.loss = fused::serves(mode, padded, padded.size(2))
                      ? fused_cross_entropy(padded, vocabulary, labels)
                      : at::cross_entropy_loss(logits.flatten(0, 1).to(at::kFloat), labels.flatten()),
          .outputs = {logits.detach()}};
}

}  // namespace gpuvet::ml
