#pragma once

#include <vector>

#include "judge/outliers/table.hpp"

namespace gpuvet::judge::fleet {

/// With fewer nodes there is no majority, and only the GPUs of a node can be compared.
inline constexpr std::size_t min_nodes_to_compare = 3;

/// A reading that is slow enough to count against its part, if it is no chance.
struct SlowReading {
  const Test* test;
  const Speed* speed;
  /// How far its logarithm is below the centre's.
  double deficit;
  /// Of so slow a reading on a healthy part.
  double chance;
  /// How many readings its part has in its test.
  std::size_t readings;
  /// In the metric's unit.
  double centre;
  double limit;
  /// Without its few slowest samples it would not count.
  bool is_stall;
  /// It is far slower than even the usual strays of this group.
  bool is_rare;
  /// What it calls for whatever its chance, since no stray of the group comes near it.
  Status least_status = Status::pass;
};

struct NodeReadings {
  std::vector<SlowReading> slow = {};
  /// Metrics that are zero, negative or infinite where there should be a measurement.
  std::vector<std::size_t> unmeasured = {};
  /// How many of its speeds had a centre.
  std::size_t compared = 0;
  /// One for each of Table::keys, without their status.
  std::vector<KeyStanding> keys = {};
};

struct Comparison {
  /// One for each of Fleet::metrics.
  std::vector<Norm> norms;
  /// One for each of the group's nodes.
  std::vector<NodeReadings> nodes;
  /// How many parts of a node have a chance to look slow, over all tests.
  std::size_t parts = 0;
  /// Speeds that some node has, but too few for a centre.
  std::vector<std::size_t> too_rare = {};
  /// Speeds in which so many nodes are far ahead that the centre cannot be trusted.
  std::vector<std::size_t> scattered = {};
  /// Speeds of a host link that is slower than its siblings on nearly all nodes, which may be by design.
  std::vector<std::size_t> slow_slots = {};
};

/// Learns what is usual in a group of like nodes, and which readings are not.
Comparison compare_speeds(const Table& table, const Nodes& group);

}  // namespace gpuvet::judge::fleet
