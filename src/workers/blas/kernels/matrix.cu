#include "workers/blas/kernels/matrix.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "workers/gpu/kernels/device.cuh"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr std::size_t tile_side = 64;

/// A sign, two bits of exponent and one of fraction.
__device__ double fp4_value(unsigned bits) {
  const unsigned exponent = bits >> 1 & 3;
  const double size = exponent == 0 ? 0.5 * (bits & 1) : (1 + 0.5 * (bits & 1)) * (1U << (exponent - 1));
  return (bits & 8) != 0 ? -size : size;
}

__device__ double load(const void* data, Element type, std::size_t i) {
  switch (type) {
    case Element::f64:
      return static_cast<const double*>(data)[i];
    case Element::f32:
      return static_cast<const float*>(data)[i];
    case Element::f16:
      return __half2float(static_cast<const __half*>(data)[i]);
    case Element::bf16:
      return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[i]);
    case Element::e4m3:
      return static_cast<float>(static_cast<const __nv_fp8_e4m3*>(data)[i]);
    case Element::e5m2:
      return static_cast<float>(static_cast<const __nv_fp8_e5m2*>(data)[i]);
    case Element::e2m1:
      return fp4_value(static_cast<const std::uint8_t*>(data)[i / 2] >> (i % 2 * 4));
    case Element::i8:
      return static_cast<const std::int8_t*>(data)[i];
    default:
      return static_cast<const std::int32_t*>(data)[i];
  }
}

/// `real` goes into floating-point types, and `bits` into the others.
__device__ void store(void* data, Element type, std::size_t i, double real, std::uint8_t bits) {
  const auto single = static_cast<float>(real);
  if (type == Element::f64) static_cast<double*>(data)[i] = real;
  if (type == Element::f32) static_cast<float*>(data)[i] = single;
  if (type == Element::f16) static_cast<__half*>(data)[i] = __float2half(single);
  if (type == Element::bf16) static_cast<__nv_bfloat16*>(data)[i] = __float2bfloat16(single);
  if (type == Element::e4m3) static_cast<__nv_fp8_e4m3*>(data)[i] = __nv_fp8_e4m3(single);
  if (type == Element::e5m2) static_cast<__nv_fp8_e5m2*>(data)[i] = __nv_fp8_e5m2(single);
  if (type == Element::e2m1 && i % 2 == 0) static_cast<std::uint8_t*>(data)[i / 2] = bits;
  if (type == Element::i8) static_cast<std::uint8_t*>(data)[i] = bits;
}

__global__ void fill_random(void* matrix, Element type, std::size_t count, std::uint64_t seed) {
  for (std::size_t i = thread_index(); i < count; i += thread_count()) {
    store(matrix, type, i, random_real(seed, i), static_cast<std::uint8_t>(random_word(seed, i)));
  }
}

__global__ void fill_constant(void* matrix, Element type, std::size_t count, double value) {
  const auto whole = static_cast<std::uint8_t>(value);
  // In FP4, 1 is 0x2 and 2 is 0x4, and a byte holds two.
  const auto bits = static_cast<std::uint8_t>(type == Element::e2m1 ? whole * 0x22 : whole);
  for (std::size_t i = thread_index(); i < count; i += thread_count()) store(matrix, type, i, value, bits);
}

__global__ void checksum(const std::uint64_t* words, std::size_t bytes, unsigned long long* total) {
  unsigned long long sum = 0;
  for (std::size_t i = thread_index(); i < bytes / 8; i += thread_count()) sum += random_word(words[i], i);
  const std::size_t byte = bytes / 8 * 8 + thread_index();
  if (byte < bytes) sum += random_word(reinterpret_cast<const std::uint8_t*>(words)[byte], byte);
  sum = warp_sum(sum);
  if (threadIdx.x % warp_threads == 0) atomicAdd(total, sum);
}

__device__ double term(const Operand& operand, std::size_t depth, std::size_t matrix, std::size_t line, std::size_t k) {
  const std::size_t offset = operand.depth_contiguous ? line * depth + k : k * operand.lines + line;
  return load(operand.data, operand.type, matrix * operand.lines * depth + offset);
}

__host__ __device__ std::size_t tiles_across(const Operand& operand) {
  return (operand.lines + tile_side - 1) / tile_side;
}

__device__ std::size_t random_line(const Operand& operand, std::size_t tile, std::uint64_t random) {
  return tile * tile_side + random % min(tile_side, operand.lines - tile * tile_side);
}

/// A warp for each tile.
__global__ void spot_check(Product product, std::size_t tiles, std::uint64_t seed, Tally* tally) {
  const std::size_t across = tiles_across(product.a);
  const std::size_t in_matrix = across * tiles_across(product.b);
  for (std::size_t tile = thread_index() / warp_threads; tile < tiles; tile += thread_count() / warp_threads) {
    const std::size_t matrix = tile / in_matrix;
    const std::size_t row = random_line(product.a, tile % across, random_word(seed, 2 * tile));
    const std::size_t column = random_line(product.b, tile % in_matrix / across, random_word(seed, 2 * tile + 1));
    double sum = 0;
    double squares = 0;
    for (std::size_t k = threadIdx.x % warp_threads; k < product.depth; k += warp_threads) {
      const double one =
          term(product.a, product.depth, matrix, row, k) * term(product.b, product.depth, matrix, column, k);
      sum += one;
      squares += one * one;
    }
    sum = warp_sum(sum);
    if (product.d_type == Element::i8) sum = fmin(fmax(sum, -128.0), 127.0);
    const double allowed = product.tolerance * sqrt(warp_sum(squares));
    const std::size_t index = (matrix * product.b.lines + column) * product.a.lines + row;
    // Written so that NaN is wrong.
    const bool is_right = fabs(load(product.d, product.d_type, index) - sum) <= allowed;
    if (!is_right && threadIdx.x % warp_threads == 0) count_wrong(tally, index);
  }
}

}  // namespace

void launch_fill_random(void* matrix, Element type, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  fill_random<<<helper_blocks(count), helper_threads, 0, stream>>>(matrix, type, count, seed);
}

void launch_fill_constant(void* matrix, Element type, std::size_t count, double value, cudaStream_t stream) {
  fill_constant<<<helper_blocks(count), helper_threads, 0, stream>>>(matrix, type, count, value);
}

void launch_checksum(const void* data, std::size_t bytes, unsigned long long* sum, cudaStream_t stream) {
  checksum<<<helper_blocks(bytes / 8), helper_threads, 0, stream>>>(static_cast<const std::uint64_t*>(data), bytes,
                                                                    sum);
}

void launch_spot_check(const Product& product, std::uint64_t seed, Tally* tally, cudaStream_t stream) {
  const std::size_t tiles = tiles_across(product.a) * tiles_across(product.b) * product.batch;
  spot_check<<<helper_blocks(tiles * warp_threads), helper_threads, 0, stream>>>(product, tiles, seed, tally);
}

}  // namespace gpuvet::gpu
