#include "workers/gpu/kernels/gate.hpp"

#include "workers/gpu/kernels/device.cuh"

namespace gpuvet::gpu {
namespace {

__global__ void gate(const volatile int* flag, std::uint64_t limit_ns) {
  const std::uint64_t start = nanoseconds();
  while (*flag == 0 && nanoseconds() - start < limit_ns) {
  }
}

}  // namespace

void launch_gate(const int* flag, std::uint64_t limit_ns, cudaStream_t stream) {
  gate<<<1, 1, 0, stream>>>(flag, limit_ns);
}

}  // namespace gpuvet::gpu
