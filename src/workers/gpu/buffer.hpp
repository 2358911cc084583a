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

/// A T{} in device memory, for kernels to count in.
template <class T>
class Counter {
 public:
  explicit Counter(cudaStream_t stream) : stream_(stream) { reset(); }

  T* get() const { return memory_.data<T>(); }
  /// Waits for the stream, gives what its kernels made of the T{}, and starts again.
  T take() {
    check_launch();
    const T result = download<T>(memory_, stream_).front();
    reset();
    return result;
  }

 private:
  void reset() const {
    const T initial{};
    copy_and_wait(memory_.data(), &initial, sizeof initial, stream_);
  }

  cudaStream_t stream_;
  Buffer memory_ = Buffer::on_device(sizeof(T));
};

/// Hands `launch` a Counter's memory, and gives what its kernels made of it.
template <class T, class Launch>
T result_of(cudaStream_t stream, const Launch& launch) {
  Counter<T> counter(stream);
  launch(counter.get());
  return counter.take();
}

}  // namespace gpuvet::gpu
