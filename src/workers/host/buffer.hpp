#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "workers/host/topology.hpp"

namespace gpuvet::host {

/// Untouched memory that starts on a huge page, with huge pages advised.
class Buffer {
 public:
  Buffer() = default;
  /// Throws std::system_error.
  explicit Buffer(std::size_t bytes);

  /// Ties it to `nodes`; with none, the first touch decides. `user` is the CPU that will touch it.
  /// Throws sdk::JobError if its pages would end up anywhere else.
  void place(const Topology& topology, const std::vector<int>& nodes, const Cpu& user);

  template <class T>
  std::span<T> as() const {
    return {static_cast<T*>(start_), bytes_ / sizeof(T)};
  }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* address) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  void* start_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace gpuvet::host
