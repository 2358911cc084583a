#include "workers/torch/kernels/add_scaled.hpp"
#include "workers/torch/kernels/columns.cuh"

namespace gpuvet::ml::kernels {
namespace {

/// Each thread holds two rows of two matrices, and up to four vectors.
constexpr int blocks_per_sm = 3;
constexpr int rows_held = 2;

template <class T, class BranchT>
struct Operands {
  Packed<T> other;
  Packed<BranchT> branch;
  float kept;
};

template <class T, class BranchT>
__device__ Operands<T, BranchT> operands(const AddScaledPass& pass, const void* other, std::int64_t index) {
  return {fetch<T>(other, index), fetch<BranchT>(pass.branch.data, index),
          pass.kept != nullptr ? pass.kept[index / pass.packs_per_sample] : 1.F};
}

template <class T, class BranchT>
__global__ void __launch_bounds__(column_threads, blocks_per_sm)
    scale_then_add(AddScaledPass pass, const void* residual, void* sum) {
  if (own_column() >= pass.matrix.width / pack) return;
  const Floats shift = load_any(pass.bias, own_column());
  const Floats scale = load_any(pass.scale, own_column());
  down_column<rows_held>(
      pass.matrix, [&](std::int64_t index) { return operands<T, BranchT>(pass, residual, index); },
      [&](std::int64_t index, const Operands<T, BranchT>& in) {
        Floats out;
#pragma unroll
        for (int i = 0; i < pack; ++i) {
          out.values[i] = in.other[i] + ((in.branch[i] + shift.values[i]) * scale.values[i] * in.kept);
        }
        store<T>(sum, index, out);
      });
}

template <class T, class BranchT>
__global__ void __launch_bounds__(column_threads, blocks_per_sm)
    scaled_gradient(AddScaledPass pass, const void* dsum, void* dbranch, float* scratch) {
  __shared__ Floats shared[column_threads];
  Floats dbias{};
  Floats dscale{};
  if (own_column() < pass.matrix.width / pack) {
    const Floats scale = load_any(pass.scale, own_column());
    down_column<rows_held>(
        pass.matrix, [&](std::int64_t index) { return operands<T, BranchT>(pass, dsum, index); },
        [&](std::int64_t index, const Operands<T, BranchT>& in) {
          Floats out;
#pragma unroll
          for (int i = 0; i < pack; ++i) {
            const float gradient = in.other[i] * in.kept;
            dbias.values[i] += gradient;
            dscale.values[i] += gradient * in.branch[i];
            out.values[i] = gradient * scale.values[i];
          }
          store<BranchT>(dbranch, index, out);
        });
    const Floats shift = load_any(pass.bias, own_column());
    for (int i = 0; i < pack; ++i) {
      dscale.values[i] += dbias.values[i] * shift.values[i];
      dbias.values[i] *= scale.values[i];
    }
  }
  float* out = scratch + (std::int64_t{blockIdx.y} * 2 * pass.matrix.width);
  leave_sums(dbias, shared, out, pass.matrix.width);
  leave_sums(dscale, shared, out + pass.matrix.width, pass.matrix.width);
}

}  // namespace

void add_scaled(const Queue& queue, const AddScaledPass& pass, Array residual, Array sum) {
  const Launch launch = by_columns(queue, pass.matrix, blocks_per_sm);
  with_types(residual, pass.branch, [&](auto value, auto branch_value) {
    scale_then_add<decltype(value), decltype(branch_value)>
        <<<launch.grid, launch.block, 0, queue.stream>>>(pass, residual.data, sum.data);
  });
}

void add_scaled_backward(const Queue& queue, const AddScaledPass& pass, Array dsum, Array dbranch, Array dbias,
                         Array dscale, float* scratch) {
  const Launch launch = by_columns(queue, pass.matrix, blocks_per_sm);
  with_types(dsum, pass.branch, [&](auto value, auto branch_value) {
    scaled_gradient<decltype(value), decltype(branch_value)>
        <<<launch.grid, launch.block, 0, queue.stream>>>(pass, dsum.data, dbranch.data, scratch);
  });
  const Launch totals = for_totals(pass.matrix.width);
  write_totals<2>
      <<<totals.grid, totals.block, 0, queue.stream>>>(scratch, launch.grid.y, pass.matrix.width, {{dbias, dscale}});
}

}  // namespace gpuvet::ml::kernels
