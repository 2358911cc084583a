#include <algorithm>
#include <cfloat>
#include <cmath>

#include "workers/torch/kernels/cross_entropy.hpp"
#include "workers/torch/kernels/packs.cuh"

// A block takes one row.
namespace gpuvet::ml::kernels {
namespace {

constexpr unsigned lanes = 32;
constexpr unsigned most_row_threads = 256;

/// A sum of exponentials, as exp(top) x sum. `top` is finite, so that two empty ones can be joined.
struct Exponentials {
  float top;
  float sum;
};

__device__ Exponentials joined(Exponentials one, Exponentials other) {
  const float top = fmaxf(one.top, other.top);
  return {top, (one.sum * __expf(one.top - top)) + (other.sum * __expf(other.top - top))};
}

/// The padding counts as impossible.
template <class T>
__device__ Floats logits_at(const CrossEntropyPass& pass, std::int64_t row_start, int column_pack) {
  Floats logits = load<T>(pass.logits.data, row_start + column_pack);
#pragma unroll
  for (int i = 0; i < pack; ++i) {
    if ((column_pack * pack) + i >= pass.classes) logits.values[i] = -INFINITY;
  }
  return logits;
}

template <class T>
__global__ void __launch_bounds__(most_row_threads) row_losses(CrossEntropyPass pass, float* losses) {
  __shared__ Exponentials of_warps[most_row_threads / lanes];
  const int packs = pass.matrix.width / pack;
  const std::int64_t row = blockIdx.x;
  Exponentials own{-FLT_MAX, 0};
  for (int place = static_cast<int>(threadIdx.x); place < packs; place += static_cast<int>(blockDim.x)) {
    const Floats logits = logits_at<T>(pass, row * packs, place);
    Exponentials these{-FLT_MAX, 0};
    for (const float logit : logits.values) these.top = fmaxf(these.top, logit);
    for (const float logit : logits.values) these.sum += __expf(logit - these.top);
    own = joined(own, these);
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    own = joined(own, {__shfl_xor_sync(~0U, own.top, distance), __shfl_xor_sync(~0U, own.sum, distance)});
  }
  if (threadIdx.x % lanes == 0) of_warps[threadIdx.x / lanes] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (unsigned i = 1; i < blockDim.x / lanes; ++i) own = joined(own, of_warps[i]);
  const float log_sum = own.top + logf(own.sum);
  const std::int64_t label = pass.labels[row];
  const T* logits = static_cast<const T*>(pass.logits.data) + (row * pass.matrix.width);
  pass.log_sums[row] = log_sum;
  losses[row] = label >= 0 && label < pass.classes ? log_sum - static_cast<float>(logits[label]) : NAN;
}

template <class T>
__global__ void __launch_bounds__(most_row_threads)
    row_gradients(CrossEntropyPass pass, const float* dmean, void* dlogits) {
  const int packs = pass.matrix.width / pack;
  const std::int64_t row = blockIdx.x;
  const float scale = *dmean / static_cast<float>(pass.matrix.rows);
  const float log_sum = pass.log_sums[row];
  const std::int64_t label = pass.labels[row];
  for (int place = static_cast<int>(threadIdx.x); place < packs; place += static_cast<int>(blockDim.x)) {
    Floats out = logits_at<T>(pass, row * packs, place);
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      out.values[i] = (__expf(out.values[i] - log_sum) - ((place * pack) + i == label ? 1.F : 0.F)) * scale;
    }
    store<T>(dlogits, (row * packs) + place, out);
  }
}

unsigned row_threads(const Matrix& matrix) {
  return std::min(most_row_threads, ceil_div(matrix.width / pack, lanes) * lanes);
}

}  // namespace

void cross_entropy(const Queue& queue, const CrossEntropyPass& pass, float* losses) {
  const auto rows = static_cast<unsigned>(pass.matrix.rows);
  with_type(pass.logits.type, [&](auto value) {
    row_losses<decltype(value)><<<rows, row_threads(pass.matrix), 0, queue.stream>>>(pass, losses);
  });
}

void cross_entropy_backward(const Queue& queue, const CrossEntropyPass& pass, const float* dmean, Array dlogits) {
  const auto rows = static_cast<unsigned>(pass.matrix.rows);
  with_type(pass.logits.type, [&](auto value) {
    row_gradients<decltype(value)><<<rows, row_threads(pass.matrix), 0, queue.stream>>>(pass, dmean, dlogits.data);
  });
}

}  // namespace gpuvet::ml::kernels
