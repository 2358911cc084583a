#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workers/host/topology.hpp"

/// Which CPUs and how much memory a benchmark takes. What cannot be had throws sdk::JobError.
namespace gpuvet::host {

/// Up to `limit` CPUs, each of a physical core of its own, dealt out evenly to NUMA nodes and then to their caches.
std::vector<Cpu> spread(const std::vector<Cpu>& cpus, int limit);
/// The CPUs of the parameter `cores`.
std::vector<Cpu> select_cpus(const std::vector<Cpu>& cpus, const std::vector<std::int64_t>& numbers);
/// The nodes of the parameter `numa_mem_nodes`.
std::vector<int> select_nodes(const std::vector<int>& nodes, const std::vector<std::int64_t>& numbers);

/// STREAM's rule for one array: four times all the last-level caches of these CPUs.
std::uint64_t uncached_bytes(const std::vector<Cpu>& cpus);

/// `what` reads like "problemSize 9000". The need is a double because a user's size may overflow any integer.
void require_memory(const std::string& what, double needed_bytes, std::optional<std::uint64_t> available_bytes);

/// The default size of each of `copies` arrays: by STREAM's rule, or less if they would take over half of the memory.
std::uint64_t default_array_bytes(const std::vector<Cpu>& cpus, double copies,
                                  std::optional<std::uint64_t> available_bytes);

/// What a reader of the figures should know about this choice of CPUs and array size.
std::vector<std::string> caveats(const std::vector<Cpu>& cpus, int cpu_quota, std::uint64_t array_bytes);

}  // namespace gpuvet::host
