#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "workers/host/buffer.hpp"
#include "workers/host/kernels.hpp"
#include "workers/host/seeded.hpp"
#include "workers/host/team.hpp"

namespace gpuvet::host {

struct StreamsLayout {
  std::vector<Cpu> cpus;
  /// Of each array.
  std::size_t elements = 0;
  /// Empty for first touch.
  std::vector<int> memory_nodes = {};
  /// Makes only the array a, which is all that Kernel::read needs.
  bool read_only = false;
};

/// The arrays a, b and c, divided among pinned threads. At all times each is a small whole multiple of one seeded
/// series of whole numbers, so every element has an exact right value. That holds while the multiples
/// stay below 512: run each kernel as often as you like, but do not come back to an earlier one.
class Streams {
 public:
  Streams(const Topology& topology, const StreamsLayout& layout, std::uint64_t seed);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  /// Read and written by one pass.
  double bytes_moved(Kernel kernel) const;
  Seconds run(Kernel kernel, std::int64_t passes);
  /// Of the array that `kernel` writes. For Kernel::read, of the sums since the last count, one for each thread.
  std::uint64_t count_wrong(Kernel kernel);

  const Arrays& part(std::size_t member) const { return parts_[member].arrays; }

 private:
  struct Part {
    Buffer buffer;
    Arrays arrays;
    std::size_t first = 0;
    std::uint64_t read_sum = 0;
  };

  void advance_factors(Kernel kernel);
  std::uint64_t count_wrong_in(Part& part, Kernel kernel) const;

  Team team_;
  std::size_t elements_;
  SeededBits bits_;
  Instructions instructions_ = supported_instructions().back();
  std::vector<Part> parts_;
  // Chosen so that no kernel's first pass leaves its output as it was.
  double a_factor_ = 1;
  double b_factor_ = 2;
  double c_factor_ = 5;
  std::uint64_t read_passes_ = 0;
};

}  // namespace gpuvet::host
