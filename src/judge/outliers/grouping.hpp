#pragma once

#include <string>
#include <vector>

#include "judge/outliers/table.hpp"

namespace gpuvet::judge::fleet {

/// With fewer like nodes none passes: two bad ones could be half of them.
inline constexpr std::size_t min_nodes_to_pass = 5;

/// That a whole group is slower than other nodes, which may be of the same hardware.
struct Lag {
  /// `fail` if they are, `error` if the data cannot tell, `warn` if they hardly can be, and `unchecked` if they are
  /// taken for another model.
  Status status;
  /// A key, or empty for the GPUs' work as a whole.
  std::string key;
  /// A difference of logarithms.
  double deficit;
  std::size_t faster_nodes;
};

struct Peers {
  /// In the table's order.
  Nodes nodes;
  /// From the inventory: "8 x NVIDIA H200". Empty if the figures alone say that they are alike.
  std::string hardware = {};
  std::vector<Lag> lags = {};
};

/// Each node is in one group. The largest comes first.
std::vector<Peers> group_nodes(const Table& table);

}  // namespace gpuvet::judge::fleet
