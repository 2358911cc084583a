#include "workers/gpu/kernels/exact.hpp"

#include "workers/gpu/kernels/damage.cuh"

namespace gpuvet::gpu {
namespace {

__device__ void store(void* values, NumberFormat format, std::size_t index, std::uint64_t bits) {
  if (format.bytes == 1) static_cast<std::uint8_t*>(values)[index] = static_cast<std::uint8_t>(bits);
  if (format.bytes == 2) static_cast<std::uint16_t*>(values)[index] = static_cast<std::uint16_t>(bits);
  if (format.bytes == 4) static_cast<std::uint32_t*>(values)[index] = static_cast<std::uint32_t>(bits);
  if (format.bytes == 8) static_cast<std::uint64_t*>(values)[index] = bits;
}

__global__ void fill_integers(void* values, NumberFormat format, std::size_t count, std::uint64_t seed,
                              unsigned reach) {
  for (std::size_t i = thread_index(); i < count; i += thread_count()) {
    store(values, format, i, format.from_integer(small_integer(seed, i, reach)));
  }
}

/// A row of blocks for each line.
__global__ void fill_full_range(void* values, NumberFormat format, std::size_t depth, std::uint64_t seed) {
  const auto scale = static_cast<std::uint32_t>(random_word(~seed, blockIdx.y));
  for (std::size_t k = thread_index(); k < depth; k += thread_count()) {
    const std::size_t i = blockIdx.y * depth + k;
    store(values, format, i, format.from_random(random_word(seed, i), scale));
  }
}

__global__ void encode(void* values, NumberFormat format, const std::int32_t* integers, std::size_t count) {
  for (std::size_t i = thread_index(); i < count; i += thread_count()) {
    store(values, format, i, format.from_integer(integers[i]));
  }
}

constexpr int tile = integer_product_step;
constexpr int tile_words = integer_product_step / 4;
constexpr int lanes = 16;
constexpr int own = tile / lanes;

/// Each word holds four elements in depth.
__global__ void __launch_bounds__(lanes* lanes)
    integer_product(const int* a, const int* b, std::int32_t* product, std::size_t side, std::size_t words) {
  __shared__ int rows[tile][tile_words + 1];
  __shared__ int columns[tile][tile_words + 1];
  const int row = threadIdx.x % lanes;
  const int column = threadIdx.x / lanes;
  int sums[own][own] = {};
  for (std::size_t start = 0; start < words; start += tile_words) {
    __syncthreads();
    for (int i = threadIdx.x; i < tile * tile_words; i += lanes * lanes) {
      rows[i / tile_words][i % tile_words] = a[(blockIdx.x * tile + i / tile_words) * words + start + i % tile_words];
      columns[i / tile_words][i % tile_words] =
          b[(blockIdx.y * tile + i / tile_words) * words + start + i % tile_words];
    }
    __syncthreads();
#pragma unroll 1
    for (int k = 0; k < tile_words; ++k) {
#pragma unroll
      for (int i = 0; i < own * own; ++i) {
        int& sum = sums[i / own][i % own];
        sum = __dp4a(rows[row + i % own * lanes][k], columns[column + i / own * lanes][k], sum);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < own * own; ++i) {
    product[(blockIdx.y * tile + column + i / own * lanes) * side + blockIdx.x * tile + row + i % own * lanes] =
        sums[i / own][i % own];
  }
}

template <class Bits>
__global__ void compare(Bits* values, const Bits* expected, Bits infinity, Zeros zeros, std::size_t count,
                        Damage* damage) {
  Damage found;
  for (std::size_t i = thread_index(); i < count; i += thread_count()) {
    const Bits right = expected[i];
    const Bits value = values[i];
    const bool both_lost = value == right && infinity != 0 && (value & infinity) == infinity;
    const bool both_zero = zeros == Zeros::alike && static_cast<Bits>((value | right) << 1U) == 0;
    if (!both_zero) note_difference(found, i, both_lost ? infinity : value ^ right);
    values[i] = ~right;
  }
  add_damage(damage, found);
}

}  // namespace

void launch_fill_integers(void* values, NumberFormat format, std::size_t count, std::uint64_t seed, unsigned reach,
                          cudaStream_t stream) {
  fill_integers<<<helper_blocks(count), helper_threads, 0, stream>>>(values, format, count, seed, reach);
}

void launch_fill_full_range(void* values, NumberFormat format, std::size_t lines, std::size_t depth, std::uint64_t seed,
                            cudaStream_t stream) {
  const dim3 blocks(helper_blocks(depth / 8), static_cast<unsigned>(lines));
  fill_full_range<<<blocks, helper_threads, 0, stream>>>(values, format, depth, seed);
}

void launch_integer_product(const std::int8_t* a, const std::int8_t* b, std::int32_t* product, std::size_t side,
                            std::size_t depth, cudaStream_t stream) {
  const auto tiles = static_cast<unsigned>(side / tile);
  integer_product<<<dim3(tiles, tiles), lanes * lanes, 0, stream>>>(
      reinterpret_cast<const int*>(a), reinterpret_cast<const int*>(b), product, side, depth / 4);
}

void launch_encode(void* values, NumberFormat format, const std::int32_t* integers, std::size_t count,
                   cudaStream_t stream) {
  encode<<<helper_blocks(count), helper_threads, 0, stream>>>(values, format, integers, count);
}

void launch_compare(void* values, const void* expected, NumberFormat format, std::size_t count, Zeros zeros,
                    Damage* damage, cudaStream_t stream) {
  const auto launch = [&](auto infinity) {
    using Bits = decltype(infinity);
    compare<<<helper_blocks(count), helper_threads, 0, stream>>>(
        static_cast<Bits*>(values), static_cast<const Bits*>(expected), infinity, zeros, count, damage);
  };
  const std::uint64_t infinity = format.compose(0, format.top_exponent(), 0);
  if (format.bytes == 8) {
    launch(infinity);
  } else {
    launch(static_cast<std::uint32_t>(infinity));
  }
}

}  // namespace gpuvet::gpu
