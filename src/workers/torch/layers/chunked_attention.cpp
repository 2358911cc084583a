#include "workers/torch/layers/chunked_attention.hpp"

#include <limits>

#include "workers/torch/kernels/pick_rows.hpp"
#include "workers/torch/layers/derivative.hpp"
#include "workers/torch/layers/fused.hpp"
#include "workers/torch/layers/kernel_arguments.hpp"

namespace gpuvet::ml {
namespace {

/// Row i of the result is the sum of the rows index[0][i], index[1][i], ... of `x`.
Tensor picked_rows(const Mode& mode, const Tensor& x, const Tensor& index) {
  const int64_t width = x.size(1);
  if (!fused::serves(mode, x, width)) {
    return x.index_select(0, index.flatten()).unflatten(0, index.sizes()).sum(0, false, x.scalar_type());
  }
  Tensor y = at::empty({index.size(1), width}, x.options());
  kernels::pick_rows(kernels::current_queue(), kernels::rows_of(y, width), static_cast<int>(index.size(0)),
                     index.const_data_ptr<int64_t>(), kernels::array(kernels::dense(x)), kernels::array(y));
  kernels::check_launch();
  return y;
}

/// Knowing both directions, the backward pass needs no atomic additions.
struct RowMoves {
  /// [1, rows after]: where each came from.
  Tensor sources;
  /// [copies, rows before]: where each went.
  Tensor targets;
};

Tensor moved_rows(const Mode& mode, const Tensor& x, const RowMoves& moves) {
  Tensor y = picked_rows(mode, x.detach(), moves.sources);
  set_derivative({y}, {x}, [&mode, targets = moves.targets](const std::vector<Tensor>& incoming) {
    return std::vector{picked_rows(mode, incoming[0], targets)};
  });
  return y;
}

/// A row is one head's vector at one position.
struct ChunkMoves {
  RowMoves to_chunks;
  /// A window is a chunk after the one before it.
  RowMoves to_windows;
};

ChunkMoves chunk_moves(const Chunking& how) {
  const Tensor& order = how.order;
  const int64_t heads = order.size(1);
  const auto counting = [&](int64_t count) { return at::arange(count, order.options()); };
  const Tensor tokens = (counting(order.size(0)) * order.size(2)).view({-1, 1, 1}) + order;
  const Tensor rows = (tokens * heads) + counting(heads).view({1, -1, 1});
  const Tensor own = rows.reshape({order.size(0) * heads, -1, how.chunk_length}).contiguous();
  const Tensor before = own.roll(1, 1);
  const Tensor windows = at::stack({before, own}, 2);
  const Tensor slots = counting(windows.numel()).view(windows.sizes());
  const auto by_row = [](const Tensor& held, const Tensor& places) {
    return at::empty(held.numel(), held.options()).scatter_(0, held.flatten(), places.flatten());
  };
  return {.to_chunks = {own.view({1, -1}), by_row(own, counting(own.numel())).view({1, -1})},
          .to_windows = {windows.view({1, -1}),
                         at::stack({by_row(before, slots.select(2, 0)), by_row(own, slots.select(2, 1))})}};
}

/// Autograd's own derivative would leave the keys' gradient transposed, at the cost of a slow copy.
Tensor window_scores(const Tensor& queries, const Tensor& keys, bool sees_itself) {
  Tensor scores = at::bmm(queries.detach(), keys.detach().mT());
  // The softmax gives these no gradient.
  if (!sees_itself) scores.diagonal(queries.size(1), 1, 2).fill_(-std::numeric_limits<double>::infinity());
  set_derivative({scores}, {queries, keys}, [=](const std::vector<Tensor>& incoming) {
    return std::vector{at::bmm(incoming[0], keys), at::bmm(incoming[0].mT(), queries)};
  });
  return scores;
}

}  // namespace

Tensor attend_in_chunks(const Mode& mode, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Chunking& how) {
  const int64_t head_size = query.size(2) / how.order.size(1);
  const ChunkMoves moves = chunk_moves(how);
  const auto in_groups = [&](const Tensor& x, const RowMoves& row_moves, int64_t rows) {
    return moved_rows(mode, x.reshape({-1, head_size}), row_moves).view({-1, rows, head_size});
  };
  Tensor weights = at::softmax(window_scores(in_groups(query, moves.to_chunks, how.chunk_length),
                                             in_groups(key, moves.to_windows, 2 * how.chunk_length), how.sees_itself),
                               2, query.scalar_type());
  if (how.dropout) weights = how.dropout(weights);
  const Tensor mixed = at::bmm(weights, in_groups(value, moves.to_windows, 2 * how.chunk_length));
  return moved_rows(mode, mixed.flatten(0, 1), {moves.to_chunks.targets, moves.to_chunks.sources}).view(query.sizes());
}

}  // namespace gpuvet::ml
