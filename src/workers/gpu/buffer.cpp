#include "workers/gpu/buffer.hpp"

#include <fmt/format.h>

#include <new>

#include "base/units.hpp"
#include "machine/host_limits.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::gpu {
namespace {

/// Asking the kernel for more than there is gets a process killed, and not always this one.
void require_host_memory(std::size_t bytes) {
  if (bytes < 64 * mib) return;
  if (const auto usable = machine::usable_memory_bytes(); usable && bytes > *usable) {
    throw sdk::JobError(return_code::invalid_argument,
                        fmt::format("{} MiB of host memory are needed and {} MiB are free; choose a smaller size",
                                    bytes / mib, *usable / mib));
  }
}

}  // namespace

// A failure to free is the echo of an earlier error, which has been reported.

Buffer Buffer::on_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), fmt::format("allocate {} MiB on the GPU", bytes / mib));
  return {memory, [](void* owned) { cudaFree(owned); }, bytes};
}

Buffer Buffer::pinned(std::size_t bytes) {
  require_host_memory(bytes);
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), fmt::format("pin {} MiB of host memory", bytes / mib));
  return {memory, [](void* owned) { cudaFreeHost(owned); }, bytes};
}

Buffer Buffer::pageable(std::size_t bytes) {
  require_host_memory(bytes);
  return {::operator new(bytes), [](void* owned) { ::operator delete(owned); }, bytes};
}

void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy");
  check(cudaStreamSynchronize(stream), "finish the GPU's work");
}

void fill_bytes(const Buffer& buffer, int byte, cudaStream_t stream) {
  check(cudaMemsetAsync(buffer.data(), byte, buffer.bytes(), stream), "clear memory");
}

}  // namespace gpuvet::gpu
