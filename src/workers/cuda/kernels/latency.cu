#include "workers/cuda/kernels/latency.hpp"

#include "workers/gpu/kernels/device.cuh"

namespace gpuvet::gpu {
namespace {

__global__ void chase(const std::uint32_t* links, std::uint32_t index, unsigned hops, unsigned block, Chase* result) {
  if (blockIdx.x != block) return;
  const std::uint64_t start = nanoseconds();
  // Volatile, so that no cache on this side of the link may answer.
  for (unsigned hop = 0; hop < hops; ++hop) index = *static_cast<const volatile std::uint32_t*>(links + index);
  result->index = index;
  result->nanoseconds = nanoseconds() - start;
}

__global__ void empty() {}

__global__ void count(unsigned long long* counter) { ++*counter; }

}  // namespace

void launch_chase(const std::uint32_t* links, std::uint32_t start, unsigned hops, unsigned block, unsigned blocks,
                  Chase* result, cudaStream_t stream) {
  chase<<<blocks, 1, 0, stream>>>(links, start, hops, block, result);
}

void launch_trivial(unsigned long long* counter, cudaStream_t stream) {
  if (counter == nullptr) {
    empty<<<1, 1, 0, stream>>>();
  } else {
    count<<<1, 1, 0, stream>>>(counter);
  }
}

}  // namespace gpuvet::gpu
