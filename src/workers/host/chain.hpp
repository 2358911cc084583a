#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gpuvet::host {

/// Links every cache line of some memory into one cycle in seeded random order. Each load of a chase needs the one
/// before it, and no prefetcher can guess the next, so a hop takes the memory's latency.
class Chain {
 public:
  static constexpr std::size_t line_bytes = 64;
  /// All the memory that a chain takes, over that of its links.
  static constexpr double overhead = 1 + (static_cast<double>(sizeof(std::uint64_t)) / line_bytes);

  /// `words` holds at least one line.
  Chain(std::span<std::uint64_t> words, std::uint64_t seed);

  /// Goes on from where the last chase should have ended. False if this one ended anywhere but where it should.
  bool chase(std::uint64_t hops);

 private:
  std::span<std::uint64_t> words_;
  /// The index of each line's first word, in the order of the cycle.
  std::vector<std::uint64_t> order_;
  std::size_t position_ = 0;
};

}  // namespace gpuvet::host
