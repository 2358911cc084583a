#pragma once

#include <string>
#include <vector>

#include "report/page/chart.hpp"
#include "results/job_result.hpp"

/// Finds the sweeps, matrices and samples among figures, by their names.
namespace gpuvet::page {

struct Reading {
  std::string key;
  /// Without the key, the run and the rank.
  std::string metric;
  /// Whose it is, such as "GPU 3". A curve has a line for each.
  std::string part;
  double value;
  std::string unit = {};
  /// Which of several readings at one point of a curve stands: 0 for the lowest, 1 for the highest.
  double quantile = 0.5;
};

/// "GPU 3", "host", or "rank 2" for one of several jobs that name no GPU.
std::string part_of(const machine::Inventory& inventory, const PlannedJob& job, const std::string& device);

/// The key without its "part=<n>", which only numbers the jobs of one long test.
std::string test_of(const std::string& key);

/// With each GPU's number replaced: "gpu_*_fp16_flops".
std::string without_gpu(const std::string& metric);

/// One for each set of three or more names that differ in just one number, such as a size.
std::vector<Chart> sweep_curves(const std::vector<Reading>& readings);

/// gpu-burn's throughput as the burn went on.
std::vector<Chart> burn_curves(const results::NodeResults& node);

/// One for each set of names that differ in just two GPUs, or two NUMA nodes.
Html peer_matrices(const std::vector<Reading>& readings);

/// Of the figures that have enough samples to have a shape.
std::vector<Distribution> distributions(const results::NodeResults& node);

}  // namespace gpuvet::page
