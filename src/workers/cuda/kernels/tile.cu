#include "workers/cuda/kernels/tile.hpp"

#include <utility>

#include "workers/cuda/kernels/sm_report.cuh"
#include "workers/cuda/kernels/tile_instructions.cuh"

namespace gpuvet::gpu {
namespace {

// Four warps, one for each quarter of an SM, own 16 rows each. A thread takes 8 adjacent bytes of each slice, from A
// and B alike. That is not the order of depth that the instructions document, and a sum does not mind.
constexpr unsigned threads = least_sm_threads;
constexpr int slices = stage_bytes / 32;
constexpr int stage_pairs = stage_bytes / sizeof(uint2);
constexpr int tiles = tile_side / 8;

/// Stages that a per-SM test sums within the tensor cores. FP8's short sums would swallow what came after more.
constexpr unsigned chained_stages = 4;

#ifdef __CUDA_ARCH__
constexpr int code_version = __CUDA_ARCH__ / 10;
#else
constexpr int code_version = 0;
#endif

struct TileWork {
  TileInputs inputs;
  /// Null in a per-SM test.
  void* product;
  unsigned side;
  SmReport* reports;
  SmPlant plant;
};

__device__ int group() { return threadIdx.x % warp_threads / 4; }
__device__ int in_group() { return threadIdx.x % 4; }

/// Where shared memory has a thread's first word of B, in wgmma's blocks of 8 columns by 16 bytes.
__device__ int word_of(int slice, int column, int thread) {
  return slice * tile_side * 8 + column / 8 * 64 + column % 8 * 4 + thread;
}
constexpr int to_second_word = 32;

template <class Sum>
__device__ void fma_slice(Sum (&sums)[tiles][4], const std::uint32_t (&own)[4], const std::uint32_t* b, int slice) {
#pragma unroll 1
  for (int thread = 0; thread < 4; ++thread) {
    std::uint32_t a[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) a[i] = __shfl_sync(whole_warp, own[i], thread, 4);
#pragma unroll
    for (int i = 0; i < tiles * 4; ++i) {
      const std::uint32_t* word = b + word_of(slice, i / 4 * 8 + in_group() * 2 + i % 2, thread);
      const int row = i % 4 / 2;
      Sum& sum = sums[i / 4][i % 4];
      if constexpr (std::is_same_v<Sum, double>) {
        sum = fma(as_double(a[row], a[row + 2]), as_double(word[0], word[to_second_word]), sum);
      } else {
        sum = fmaf(__uint_as_float(a[row]), __uint_as_float(word[0]), sum);
        sum = fmaf(__uint_as_float(a[row + 2]), __uint_as_float(word[to_second_word]), sum);
      }
    }
  }
}

template <Operands In, Multiplier By>
__device__ void multiply_slice(SumOf<In> (&sums)[tiles][4], const std::uint32_t (&a)[4], const std::uint32_t* b,
                               int slice) {
  if constexpr (By == Multiplier::fma) {
    fma_slice(sums, a, b, slice);
  } else if constexpr (By == Multiplier::wgmma) {
    wgmma<In>(sums, a, wgmma_descriptor(b + word_of(slice, 0, 0)));
  } else {
#pragma unroll
    for (int tile = 0; tile < tiles; ++tile) {
      const std::uint32_t* word = b + word_of(slice, tile * 8 + group(), in_group());
      const std::uint32_t words[2] = {word[0], word[to_second_word]};
      if constexpr (By == Multiplier::mma8) mma8<In>(sums[tile], a, words);
      if constexpr (By == Multiplier::mma) mma<In>(sums[tile], a, words);
    }
  }
}

template <Operands In, Multiplier By>
__device__ void multiply_tile(const TileWork& work) {
  extern __shared__ __align__(128) std::uint32_t staged[];
  const bool is_product = work.product != nullptr;
  const unsigned across = work.side / tile_side;
  const std::size_t row =
      (is_product ? blockIdx.x % across * tile_side : 0) + threadIdx.x / warp_threads * 16 + group();
  const std::size_t column = is_product ? blockIdx.x / across * tile_side : 0;
  const std::size_t line = std::size_t{work.inputs.stages} * stage_pairs;
  const uint2* a = static_cast<const uint2*>(work.inputs.a) + row * line + in_group();
  const uint2* b = static_cast<const uint2*>(work.inputs.b) + column * line;

  Digest digest(work.plant);
  SumOf<In> totals[tiles][4] = {};
  SumOf<In> sums[tiles][4] = {};
  for (unsigned stage = 0; stage < work.inputs.stages; ++stage, a += stage_pairs, b += stage_pairs) {
    __syncthreads();
    for (int i = threadIdx.x; i < tile_side * stage_pairs; i += threads) {
      const uint2 pair = b[i / stage_pairs * line + i % stage_pairs];
      std::uint32_t* word = staged + word_of(i % stage_pairs / 4, i / stage_pairs, i % 4);
      word[0] = pair.x;
      word[to_second_word] = pair.y;
    }
    if constexpr (By == Multiplier::wgmma) publish_shared_memory();
    __syncthreads();
#pragma unroll 1
    for (int slice = 0; slice < slices; ++slice) {
      const uint2 upper = a[slice * 4];
      const uint2 lower = a[slice * 4 + 8 * line];
      const std::uint32_t words[4] = {upper.x, lower.x, upper.y, lower.y};
      multiply_slice<In, By>(sums, words, staged, slice);
    }
    if (!is_product) {
#pragma unroll
      for (int i = 0; i < tiles * 4; ++i) digest.add(sums[i / 4][i % 4]);
      if ((stage + 1) % chained_stages != 0) continue;
    }
#pragma unroll
    for (int i = 0; i < tiles * 4; ++i) {
      totals[i / 4][i % 4] += sums[i / 4][i % 4];
      sums[i / 4][i % 4] = 0;
    }
  }

  digest.hand_in(work.reports);
  if (!is_product) return;
  auto* product = static_cast<SumOf<In>*>(work.product) + (column + in_group() * 2) * work.side + row;
#pragma unroll
  for (int i = 0; i < tiles * 4; ++i) product[(i / 4 * 8 + i % 2) * work.side + i % 4 / 2 * 8] = totals[i / 4][i % 4];
}

template <Operands In, Multiplier By, int Since>
__global__ void __launch_bounds__(threads) multiply(TileWork work) {
  if constexpr (By == Multiplier::wgmma ? code_version == Since : code_version >= Since) {
    multiply_tile<In, By>(work);
  } else {
    __trap();
  }
}

using Kernel = void (*)(TileWork);

template <std::size_t... Kinds>
Kernel kernel_among(std::size_t kind, std::index_sequence<Kinds...>) {
  return std::array<Kernel, sizeof...(Kinds)>{
      multiply<tile_kinds[Kinds].operands, tile_kinds[Kinds].multiplier, tile_kinds[Kinds].since>...}
      .at(kind);
}

Kernel kernel_of(std::size_t kind) { return kernel_among(kind, std::make_index_sequence<tile_kinds.size()>()); }

}  // namespace

cudaError_t tile_code_version(int* version) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel_of(0));
  *version = attributes.ptxVersion;
  return status;
}

cudaError_t launch_tile_product(std::size_t kind, const TileInputs& inputs, unsigned side, void* product,
                                SmReport* reports, cudaStream_t stream) {
  return launch_with_shared(kernel_of(kind), (side / tile_side) * (side / tile_side), threads, tile_side * stage_bytes,
                            stream, TileWork{inputs, product, side, reports, {}});
}

cudaError_t launch_tile_on_each_sm(std::size_t kind, const TileInputs& inputs, const SmLaunch& launch,
                                   cudaStream_t stream) {
  return launch_with_shared(kernel_of(kind), launch.blocks, threads, launch.shared_bytes, stream,
                            TileWork{inputs, nullptr, tile_side, launch.reports, launch.plant});
}

}  // namespace gpuvet::gpu
