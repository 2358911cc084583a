#pragma once

#include <optional>

#include "suite/milabench/change.hpp"
#include "suite/milabench/drive.hpp"

namespace gpuvet::milabench {

/// Gathers the nodes of a run, from the system file or from each entry's settings. Throws InputError.
class ClusterReader {
 public:
  explicit ClusterReader(Problems& problems) : problems_(problems) {}

  /// `system` is the mapping of that name. It comes before the entries.
  void add_system(const Node& system);
  /// `is_across_nodes` is false for an entry that keeps to one, and so has no use for these settings.
  void add_entry(Change& change, bool is_across_nodes);
  Cluster finish();

 private:
  void add_system_node(const Node& node);
  void add_docker(const Node& docker);

  Problems& problems_;
  Cluster cluster_;
  bool has_system_nodes_ = false;
  std::optional<network::Host> main_;
  /// Each as it was first given.
  std::optional<Node> manager_, user_, image_, port_, key_;
};

}  // namespace gpuvet::milabench
