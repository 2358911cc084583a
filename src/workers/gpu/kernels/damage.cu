#include "workers/gpu/kernels/damage.hpp"

namespace gpuvet::gpu {
namespace {

__global__ void flip(std::uint8_t* byte, unsigned bit) { *byte ^= 1U << bit; }

}  // namespace

void launch_flip(void* values, unsigned value_bytes, BitPlace place, cudaStream_t stream) {
  flip<<<1, 1, 0, stream>>>(static_cast<std::uint8_t*>(values) + place.index * value_bytes + place.bit / 8,
                            place.bit % 8);
}

}  // namespace gpuvet::gpu
