#pragma once

#include <string>
#include <vector>

#include "info/notes.hpp"

namespace gpuvet::info {

/// A memory module, in the firmware's words. What that does not know is empty.
struct Dimm {
  std::string slot;
  std::string size;
  std::string type;
  std::string speed;
  std::string manufacturer;
  std::string part_number;
  std::string serial;
};

/// `slots` counts the empty ones too, and is what SuperBench calls channels.
void put_dimms(const Notes& notes, const std::vector<Dimm>& dimms, int slots);

}  // namespace gpuvet::info
