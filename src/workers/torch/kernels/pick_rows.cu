#include "workers/torch/kernels/packs.cuh"
#include "workers/torch/kernels/pick_rows.hpp"

// A thread takes one pack, so that rows as short as an attention head still fill the warps.
namespace gpuvet::ml::kernels {
namespace {

constexpr int picking_threads = 256;

template <class T>
__global__ void __launch_bounds__(picking_threads)
    add_picked(Matrix matrix, int picks, const std::int64_t* index, const void* x, void* y) {
  const int packs = matrix.width / pack;
  const std::int64_t place = (std::int64_t{blockIdx.x} * picking_threads) + threadIdx.x;
  const std::int64_t row = place / packs;
  if (row >= matrix.rows) return;
  Floats sum{};
  for (int pick = 0; pick < picks; ++pick) {
    const Floats picked = load<T>(x, ((index[(pick * matrix.rows) + row] - row) * packs) + place);
#pragma unroll
    for (int i = 0; i < pack; ++i) sum.values[i] += picked.values[i];
  }
  store<T>(y, place, sum);
}

}  // namespace

void pick_rows(const Queue& queue, const Matrix& matrix, int picks, const std::int64_t* index, Array x, Array y) {
  const unsigned blocks = ceil_div(matrix.rows * (matrix.width / pack), picking_threads);
  with_type(x.type, [&](auto value) {
    add_picked<decltype(value)><<<blocks, picking_threads, 0, queue.stream>>>(matrix, picks, index, x.data, y.data);
  });
}

}  // namespace gpuvet::ml::kernels
