#include "workers/cuda/kernels/tensor.hpp"

#include "workers/cuda/kernels/tensor_instructions.cuh"
#include "workers/gpu/kernels/device.cuh"

namespace gpuvet::gpu {
namespace {

// Each warp owns 16 rows, cut into slices of 16 in depth and tiles of 8 columns. Within one, a thread holds
// neighbouring pairs of elements in rows `group` and `group + 8`: the layout that mma and wgmma share.
constexpr int warp_rows = 16;
constexpr int slice_depth = 16;
constexpr int tile_columns = 8;

template <TensorInstruction Instruction>
struct Tiling {
  static constexpr TensorShape shape = tensor_shape(Instruction);
  static constexpr int rows = shape.rows;
  static constexpr int columns = shape.columns;
  static constexpr int depth = shape.depth;
  static constexpr int slices = depth / slice_depth;
  static constexpr int tiles = columns / tile_columns;
  static constexpr int threads = rows / warp_rows * warp_threads;
};

__device__ int group() { return threadIdx.x % warp_threads / 4; }
__device__ int own_row() { return threadIdx.x / warp_threads * warp_rows + group(); }
__device__ int own_pair() { return threadIdx.x % 4 * 2; }

__device__ std::uint32_t load_pair(const std::uint16_t* matrix, int depth, int row, int k) {
  return *reinterpret_cast<const std::uint32_t*>(matrix + row * depth + k);
}

/// Operands in registers, where shared memory could not keep up.
template <TensorInstruction Instruction>
struct WarpProduct {
  using T = Tiling<Instruction>;
  std::uint32_t b[T::slices][T::tiles][2];

  __device__ explicit WarpProduct(const std::uint16_t* matrix) {
#pragma unroll
    for (int slice = 0; slice < T::slices; ++slice) {
#pragma unroll
      for (int i = 0; i < T::tiles * 2; ++i) {
        b[slice][i / 2][i % 2] =
            load_pair(matrix, T::depth, i / 2 * tile_columns + group(), slice * slice_depth + i % 2 * 8 + own_pair());
      }
    }
  }

  __device__ void chunk(float (&sums)[T::tiles][4], const std::uint32_t (&a)[T::slices][4]) const {
#pragma unroll
    for (int product = 0; product < products_in_chunk; ++product) {
#pragma unroll
      for (int slice = 0; slice < T::slices; ++slice) {
#pragma unroll
        for (int tile = 0; tile < T::tiles; ++tile) {
          if constexpr (Instruction == TensorInstruction::mma16) {
            mma_m16n8k16(sums[tile], a[slice], b[slice][tile]);
          } else {
            mma_m16n8k8(sums[tile], a[slice][0], a[slice][1], b[slice][tile][0]);
            mma_m16n8k8(sums[tile], a[slice][2], a[slice][3], b[slice][tile][1]);
          }
        }
      }
    }
  }
};

/// B in shared memory, as 8 x 8 blocks in the order slice, tile, half of the slice.
struct WarpGroupProduct {
  using T = Tiling<TensorInstruction::wgmma>;
  static constexpr int block_elements = 64;
  static constexpr int slice_elements = T::columns * slice_depth;
  std::uint16_t* b;

  __device__ explicit WarpGroupProduct(const std::uint16_t* matrix) {
    extern __shared__ __align__(128) std::uint16_t shared[];
    b = shared;
    for (int i = threadIdx.x; i < T::columns * T::depth; i += T::threads) {
      const int column = i / T::depth;
      const int k = i % T::depth;
      const int block = column / tile_columns * 2 + k % slice_depth / 8;
      b[k / slice_depth * slice_elements + block * block_elements + column % 8 * 8 + k % 8] = matrix[i];
    }
    publish_shared_memory();
  }

  __device__ void chunk(float (&sums)[T::tiles][4], const std::uint32_t (&a)[T::slices][4]) const {
    wgmma_begin(sums);
#pragma unroll
    for (int product = 0; product < products_in_chunk; ++product) {
#pragma unroll
      for (int slice = 0; slice < T::slices; ++slice) {
        wgmma_m64n128k16(sums, a[slice], wgmma_descriptor(b + slice * slice_elements));
      }
    }
    wgmma_finish(sums);
  }
};

template <TensorInstruction Instruction, class Product>
__global__ void __launch_bounds__(Tiling<Instruction>::threads, 1) multiply(TensorWork work) {
  using T = Tiling<Instruction>;
  std::uint32_t a[T::slices][4];
#pragma unroll
  for (int i = 0; i < T::slices * 4; ++i) {
    a[i / 4][i % 4] =
        load_pair(work.a, T::depth, own_row() + i % 2 * 8, i / 4 * slice_depth + i % 4 / 2 * 8 + own_pair());
  }
  const Product product(work.b);
  float totals[T::tiles][4] = {};
  __syncthreads();

  const std::uint64_t start = nanoseconds();
  const long long first_cycle = clock64();
#pragma unroll 1
  for (unsigned chunk = 0; chunk < work.chunks; ++chunk) {
    // A start that the compiler cannot see through, or it would work out one chunk and reuse it for all.
    const float zero = __uint_as_float(chunk >> 31U);
    float sums[T::tiles][4];
#pragma unroll
    for (int i = 0; i < T::tiles * 4; ++i) sums[i / 4][i % 4] = zero;
    product.chunk(sums, a);
#pragma unroll
    for (int i = 0; i < T::tiles * 4; ++i) totals[i / 4][i % 4] += sums[i / 4][i % 4];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    work.timings[blockIdx.x] = {sm_id(), nanoseconds() - start, static_cast<std::uint64_t>(clock64() - first_cycle)};
  }

  float* const sums = work.sums + std::size_t{blockIdx.x} * T::rows * T::columns;
#pragma unroll
  for (int i = 0; i < T::tiles * 4; ++i) {
    sums[(own_row() + i % 4 / 2 * 8) * T::columns + i / 4 * tile_columns + own_pair() + i % 2] = totals[i / 4][i % 4];
  }
}

template <TensorInstruction Instruction, class Product = WarpProduct<Instruction>>
cudaError_t launch(const TensorWork& work, unsigned blocks, std::size_t shared_bytes, cudaStream_t stream) {
  const auto kernel = multiply<Instruction, Product>;
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes));
  if (status != cudaSuccess) return status;
  kernel<<<blocks, Tiling<Instruction>::threads, shared_bytes, stream>>>(work);
  return cudaGetLastError();
}

}  // namespace

cudaError_t launch_tensor(TensorInstruction instruction, const TensorWork& work, unsigned blocks,
                          std::size_t shared_bytes, cudaStream_t stream) {
  const auto function = instruction == TensorInstruction::wgmma   ? launch<TensorInstruction::wgmma, WarpGroupProduct>
                        : instruction == TensorInstruction::mma16 ? launch<TensorInstruction::mma16>
                                                                  : launch<TensorInstruction::mma8>;
  return function(work, blocks, shared_bytes, stream);
}

}  // namespace gpuvet::gpu
