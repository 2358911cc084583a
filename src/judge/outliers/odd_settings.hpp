#pragma once

#include <string>
#include <vector>

#include "judge/outliers/table.hpp"

namespace gpuvet::judge::fleet {

/// A setting in which a node differs from most of its group.
struct OddSetting {
  /// As in NodeDetails::settings, without the rank: "vbios".
  std::string name;
  std::string value;
  std::string usual;
  /// Those that have the value; empty for a setting of the node or of an adapter.
  std::vector<int> gpus;

  /// A clause: "VBIOS is 96.00.74 where most have 96.00.A5".
  std::string text() const;
};

/// One list for each of the group's nodes.
std::vector<std::vector<OddSetting>> odd_settings(const Table& table, const Nodes& group);

Finding odd_setting_finding(const Table& table, std::size_t node, const OddSetting& setting);

}  // namespace gpuvet::judge::fleet
