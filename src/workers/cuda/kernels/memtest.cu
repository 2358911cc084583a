#include "workers/cuda/kernels/memtest.hpp"

#include "workers/gpu/kernels/damage.cuh"

namespace gpuvet::gpu {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned pairs_in_thread = sweep_block_bytes / sizeof(ulonglong2) / threads;

/// Blocks start in the order of their numbers, which gives the sweep its direction.
__global__ void __launch_bounds__(threads)
    visit(ulonglong2* memory, std::uint64_t first_pair, MemoryPattern pattern, Sweep sweep, Damage* damage) {
  const std::size_t block = sweep.descending ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const std::size_t start = block * pairs_in_thread * threads + threadIdx.x;
  ulonglong2 held[pairs_in_thread] = {};
  if (sweep.checks) {
#pragma unroll
    for (unsigned i = 0; i < pairs_in_thread; ++i) held[i] = __ldcg(memory + start + i * threads);
  }
  const std::uint64_t inversion = sweep.inverted ? ~0ULL : 0;
  Damage found;
#pragma unroll
  for (unsigned i = 0; i < pairs_in_thread; ++i) {
    const std::uint64_t index = 2 * (first_pair + start + i * threads);
    const ulonglong2 right{pattern.word(index) ^ inversion, pattern.word(index + 1) ^ inversion};
    if (sweep.writes) __stcg(memory + start + i * threads, ulonglong2{~right.x, ~right.y});
    if (sweep.checks && (held[i].x != right.x || held[i].y != right.y)) {
      note_difference(found, index, held[i].x ^ right.x);
      note_difference(found, index + 1, held[i].y ^ right.y);
    }
  }
  add_damage(damage, found);
}

}  // namespace

void launch_sweep(void* memory, std::size_t bytes, std::uint64_t first_word, MemoryPattern pattern, Sweep sweep,
                  Damage* damage, cudaStream_t stream) {
  visit<<<static_cast<unsigned>(bytes / sweep_block_bytes), threads, 0, stream>>>(
      static_cast<ulonglong2*>(memory), first_word / 2, pattern, sweep, damage);
}

}  // namespace gpuvet::gpu
