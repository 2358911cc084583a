#pragma once

#include <string>
#include <vector>

#include "workers/cuda/copy_engine.hpp"

namespace gpuvet::gpu {

/// One entry of a test case's matrix.
struct Cell {
  /// Row and column as in the metric's name: "cpu0_gpu3".
  std::string position;
  /// The GPU that the figure is about, and the other end if that is one GPU.
  const Device* device;
  const Device* peer;
  /// The figure is the first route's rate, or with `summed` that of all together. A latency test has one route,
  /// whose worker reads from its source.
  std::vector<Route> routes;
  bool summed = false;
};

struct TestCase {
  std::string name;
  bool is_latency;
  Engine engine;
};

/// The test cases of NVIDIA's nvbandwidth 0.8 for one node.
std::vector<TestCase> nvbandwidth_cases();

/// Empty if the test needs more GPUs. With `near_host`, host memory is on each GPU's own NUMA node.
std::vector<Cell> cells_of(const TestCase& test, const std::vector<Device>& devices, bool near_host);

}  // namespace gpuvet::gpu
