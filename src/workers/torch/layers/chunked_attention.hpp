#pragma once

#include "workers/torch/layers/activation.hpp"

namespace gpuvet::ml {

/// Reformer's attention. Each head has the positions in an order of its own, cut into chunks, and a query sees the keys
/// of its chunk and of the one before. The last chunk comes before the first.
struct Chunking {
  /// [batch, heads, length]: the positions, in order. The length is that of at least two whole chunks.
  Tensor order;
  int64_t chunk_length = 0;
  bool sees_itself = true;
  /// Of the attention's weights; empty for none.
  Layer dropout = {};
};

/// Each is [batch, length, heads x head size], as is the result. The scores are not scaled.
Tensor attend_in_chunks(const Mode& mode, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Chunking& how);

}  // namespace gpuvet::ml
