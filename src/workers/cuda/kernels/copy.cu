#include "workers/cuda/kernels/copy.hpp"

#include "workers/gpu/kernels/device.cuh"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

/// Loads in flight for each thread. A link has a microsecond of latency to cover.
constexpr int depth = 8;

__global__ void __launch_bounds__(1024)
    copy(uint4* __restrict__ to, const uint4* __restrict__ from, std::size_t bytes) {
  const std::size_t words = bytes / sizeof(uint4);
  const std::size_t stride = thread_count();
  std::size_t word = thread_index();
  for (; word + (depth - 1) * stride < words; word += depth * stride) {
    uint4 held[depth];
#pragma unroll
    for (int i = 0; i < depth; ++i) held[i] = __ldcg(from + word + i * stride);
#pragma unroll
    for (int i = 0; i < depth; ++i) __stcg(to + word + i * stride, held[i]);
  }
  for (; word < words; word += stride) __stcg(to + word, __ldcg(from + word));
  for (std::size_t byte = words * sizeof(uint4) + thread_index(); byte < bytes; byte += stride) {
    reinterpret_cast<char*>(to)[byte] = reinterpret_cast<const char*>(from)[byte];
  }
}

__device__ unsigned char random_byte(std::uint64_t seed, std::size_t byte) {
  return static_cast<unsigned char>(random_word(seed, byte / 8) >> (byte % 8 * 8));
}

__global__ void fill_random(std::uint64_t* buffer, std::size_t bytes, std::uint64_t seed) {
  for (std::size_t word = thread_index(); word < bytes / 8; word += thread_count()) {
    buffer[word] = random_word(seed, word);
  }
  const std::size_t byte = bytes / 8 * 8 + thread_index();
  if (byte < bytes) reinterpret_cast<unsigned char*>(buffer)[byte] = random_byte(seed, byte);
}

__global__ void check_random(const std::uint64_t* buffer, std::size_t bytes, std::uint64_t seed, Tally* tally) {
  for (std::size_t word = thread_index(); word < bytes / 8; word += thread_count()) {
    if (buffer[word] != random_word(seed, word)) count_wrong(tally, word);
  }
  const std::size_t byte = bytes / 8 * 8 + thread_index();
  if (byte < bytes && reinterpret_cast<const unsigned char*>(buffer)[byte] != random_byte(seed, byte)) {
    count_wrong(tally, byte / 8);
  }
}

}  // namespace

void launch_copy(void* to, const void* from, std::size_t bytes, CopyShape shape, cudaStream_t stream) {
  const auto blocks =
      shape.blocks > 0 ? shape.blocks : static_cast<unsigned>(bytes / sizeof(uint4) / shape.threads + 1);
  copy<<<blocks, shape.threads, 0, stream>>>(static_cast<uint4*>(to), static_cast<const uint4*>(from), bytes);
}

void launch_fill_random(void* buffer, std::size_t bytes, std::uint64_t seed, cudaStream_t stream) {
  fill_random<<<helper_blocks(bytes / 8), helper_threads, 0, stream>>>(static_cast<std::uint64_t*>(buffer), bytes,
                                                                       seed);
}

void launch_check_random(const void* buffer, std::size_t bytes, std::uint64_t seed, Tally* tally, cudaStream_t stream) {
  check_random<<<helper_blocks(bytes / 8), helper_threads, 0, stream>>>(static_cast<const std::uint64_t*>(buffer),
                                                                        bytes, seed, tally);
}

}  // namespace gpuvet::gpu
