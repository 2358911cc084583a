#pragma once

#include <utility>
#include <vector>

#include "machine/amd_cards.hpp"
#include "monitor/sample.hpp"
#include "monitor/sampler/pacer.hpp"

namespace gpuvet::monitor {

/// What is known of a card before it is read. It must have a node.
GpuSample names_of(const machine::AmdCard& card);

/// One AMD card, through sysfs. Any reading may hang.
class AmdReader {
 public:
  explicit AmdReader(const machine::AmdCard& card);

  GpuSample read(const Occasion& occasion);

 private:
  machine::AmdCard card_;
  GpuSample gpu_;
  /// One for each sensor.
  std::vector<Pacer> pacers_;
  Pacer errors_{pace::rare};
};

}  // namespace gpuvet::monitor
