#pragma once

#include <set>
#include <string>

namespace gpuvet::ort {

/// Where the nodes of a graph ran. ONNX Runtime gives the CPU those for which CUDA has no kernel, and raises no error.
struct Placement {
  std::size_t on_gpu = 0;
  std::size_t on_cpu = 0;
  /// The convolutions, products and the like among those on the CPU, by operator.
  std::set<std::string> heavy_on_cpu;

  /// What the metric's name starts with: nothing for a GPU's figure, else "cpu_" or "mixed_".
  std::string prefix() const;
  /// "ran on the CUDA provider, ...".
  std::string describe() const;
};

/// From the profile of one run. Throws sdk::JobError if it is not one.
Placement placement_in(const std::string& profile);

}  // namespace gpuvet::ort
