#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "workers/gpu/check.hpp"

namespace gpuvet::gpu {

/// Owns memory on the current GPU or on the host. Allocation throws sdk::JobError.
class Buffer {
 public:
  static Buffer on_device(std::size_t bytes);
  /// Reachable from every GPU.
  static Buffer pinned(std::size_t bytes);
  static Buffer pageable(std::size_t bytes);

  template <class T = void>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  std::size_t bytes() const { return bytes_; }

 private:
  Buffer(void* memory, void (*release)(void*), std::size_t bytes) : memory_(memory, release), bytes_(bytes) {}

  std::unique_ptr<void, void (*)(void*)> memory_;
  std::size_t bytes_;
};

/// Copies between any two kinds of memory after the stream's earlier work, and waits for the copy.
void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

/// Sets every byte, in the stream's order.
void fill_bytes(const Buffer& buffer, int byte, cudaStream_t stream);

template <class T>
Buffer upload(std::span<const T> values, cudaStream_t stream) {
  Buffer buffer = Buffer::on_device(values.size_bytes());
  copy_and_wait(buffer.data(), values.data(), values.size_bytes(), stream);
  return buffer;
}

template <class T>
std::vector<T> download(const Buffer& buffer, cudaStream_t stream) {
  std::vector<T> values(buffer.bytes() / sizeof(T));
  copy_and_wait(values.data(), buffer.data(), values.size() * sizeof(T), stream);
  return values;
}

/// Hands `launch` a T{} in device memory, and gives what its kernels made of it.
template <class T, class Launch>
T result_of(cudaStream_t stream, const Launch& launch) {
  const T initial{};
  const Buffer result = upload(std::span(&initial, 1), stream);
  launch(result.data<T>());
  check_launch();
  return download<T>(result, stream).front();
}

}  // namespace gpuvet::gpu
