#include "workers/host/chain.hpp"

#include <algorithm>
#include <random>

namespace gpuvet::host {

Chain::Chain(std::span<std::uint64_t> words, std::uint64_t seed)
    : words_(words), order_(words.size_bytes() / line_bytes) {
  for (std::size_t line = 0; line < order_.size(); ++line) order_[line] = line * (line_bytes / sizeof(std::uint64_t));
  std::shuffle(order_.begin(), order_.end(), std::mt19937_64(seed));
  // Written in the order of the chase, which therefore starts with the lines that left the cache first.
  for (std::size_t step = 1; step < order_.size(); ++step) words_[order_[step - 1]] = order_[step];
  words_[order_.back()] = order_.front();
}

bool Chain::chase(std::uint64_t hops) {
  std::uint64_t word = order_[position_];
  // A damaged link must be reported, not crash. The branch is predicted, so it adds nothing to a hop.
  for (std::uint64_t hop = 0; hop < hops && word < words_.size(); ++hop) word = words_[word];
  position_ = (position_ + hops) % order_.size();
  return word == order_[position_];
}

}  // namespace gpuvet::host
