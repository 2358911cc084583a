#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gpuvet::machine {

/// The NUMA nodes, by the kernel's numbers, whose memory this process may use and that have CPUs (which leaves out
/// GPU memory shown as a node). Never empty.
std::vector<int> usable_numa_nodes();

/// The node nearest to a PCI device ("0000:3b:00.0", in either case), if the kernel knows.
std::optional<int> numa_node_of(const std::string& pci_address);

/// While it lives, the calling thread allocates on one NUMA node, and runs on those of the node's CPUs that it is
/// allowed (on its present ones, if a scheduler's CPU set leaves none).
class NumaBinding {
 public:
  /// Throws InputError for a node that does not exist.
  explicit NumaBinding(int node);
  NumaBinding(const NumaBinding&) = delete;
  NumaBinding& operator=(const NumaBinding&) = delete;
  ~NumaBinding();

  /// False if the kernel refused both bindings, as some containers do, on a machine with several nodes.
  bool took_effect() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuvet::machine
