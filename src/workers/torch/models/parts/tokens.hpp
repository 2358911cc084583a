#pragma once

#include "workers/torch/core/model.hpp"

namespace gpuvet::ml {

namespace shape {
/// For a network whose sequences are not of the usual length.
inline ParameterSpec seq_len(int64_t fallback) {
  ParameterSpec parameter = seq_len();
  parameter.default_value = fallback;
  return parameter;
}
}  // namespace shape

/// [size, seq_len], from the whole vocabulary.
inline Tensor random_tokens(const Config& config, int64_t size, const Placement& placement) {
  return at::randint(config.integer("vocab_size"), {size, config.integer("seq_len")},
                     at::dtype(at::kLong).device(placement.device));
}

/// Tokens, and a label for each that has nothing to do with it.
inline std::vector<Tensor> random_tokens_and_labels(const Config& config, int64_t size, const Placement& placement) {
  return {random_tokens(config, size, placement), random_tokens(config, size, placement)};
}

}  // namespace gpuvet::ml
