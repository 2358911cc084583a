#pragma once

#include <string>
#include <vector>

#include "workers/cuda/kernels/memtest.hpp"
#include "workers/gpu/stream.hpp"
#include "workers/gpu/trial.hpp"

namespace gpuvet::gpu {

/// "address", "moving_inversions" and "random".
std::vector<std::string> memory_pattern_names();

/// What one pattern came to.
struct MemoryPass {
  /// One for each sweep that found any.
  std::vector<Fault> faults;
  /// Read and written.
  double bytes = 0;
  Seconds time{0};
};

/// Holds memory of the current GPU, and puts patterns through it.
class MemoryTest {
 public:
  /// Takes as much of `wanted_bytes` as can be had, in pieces if need be.
  explicit MemoryTest(std::size_t wanted_bytes);

  std::size_t bytes() const { return bytes_; }
  MemoryPass run(const std::string& pattern_name, std::uint64_t seed, bool plants);

 private:
  void launch(const MemoryPattern& pattern, const Sweep& sweep) const;
  std::uint64_t* word_at(std::uint64_t index) const;
  Fault describe(const Damage& damage) const;

  Timer timer_;
  Counter<Damage> damage_{timer_.stream().get()};
  std::vector<Buffer> pieces_;
  std::size_t bytes_ = 0;
};

}  // namespace gpuvet::gpu
