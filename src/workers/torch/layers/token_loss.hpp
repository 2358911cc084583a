#pragma once

#include "workers/torch/core/objective.hpp"

namespace gpuvet::ml {

/// The logits of `states`, [batch, length, width], and their mean cross-entropy against `labels`, [batch, length].
/// `words` is [vocabulary, width], and `bias` may be undefined.
Assessment assess_tokens(const Mode& mode, const Tensor& states, const Tensor& words, const Tensor& bias,
                         const Tensor& labels);

}  // namespace gpuvet::ml
