#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

struct hwloc_topology;

namespace gpuvet::host {

/// A logical CPU. `number` and `node` are the kernel's numbers; `core` and `cache` only tell which CPUs share one.
struct Cpu {
  int number = 0;
  int core = 0;
  int node = 0;
  /// Of the last level.
  int cache = 0;
  std::uint64_t cache_bytes = 0;
};

/// This machine, as far as the calling thread may use it.
class Topology {
 public:
  Topology();

  /// Those in the affinity mask. Never empty.
  const std::vector<Cpu>& cpus() const { return cpus_; }
  /// The NUMA nodes whose memory may be used, with or without CPUs.
  std::vector<int> memory_nodes() const;
  /// What can be allocated on `nodes` or, if that is empty, under the thread's memory policy. None if unknown.
  std::optional<std::uint64_t> available_bytes(const std::vector<int>& nodes) const;

  /// Ties the calling thread to a CPU. False if the kernel refuses.
  bool pin(const Cpu& cpu) const;
  /// Ties untouched memory to NUMA nodes. False if the kernel refuses.
  bool place(std::span<std::byte> memory, const std::vector<int>& nodes) const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
  std::vector<Cpu> cpus_;
};

}  // namespace gpuvet::host
