#pragma once

#include <optional>
#include <string>
#include <vector>

#include "network/host.hpp"
#include "suite/suite.hpp"

/// milabench's way of driving a suite. It all becomes changes to the suite's YAML, so the saved config runs alike.
namespace gpuvet::milabench {

/// As they were typed.
struct Options {
  std::optional<std::string> select;
  std::optional<std::string> exclude;
  std::vector<std::string> overrides;
  std::optional<std::string> capabilities;
  std::optional<std::string> system;
  std::optional<std::string> repeat;

  bool are_given() const { return select || exclude || !overrides.empty() || capabilities || system || repeat; }
};

/// What the overrides or the system file say of nodes. What they do not say is empty.
struct Cluster {
  std::vector<network::Host> hosts = {};
  /// Where they were named.
  std::string place = {};
  std::string user = {};
  std::string private_key = {};
  std::string image = {};
  std::string engine = {};
};

struct DrivenSuite {
  suite::Suite suite;
  Cluster cluster = {};
  /// The keys of the entries that were left out or added, or given other work or another weight.
  std::vector<std::string> changed = {};
};

/// As suite::load_suite, whose `overrides` come first. It also obeys the variables MILABENCH_SIZER_*.
DrivenSuite load_suite(const fs::path& path, const std::vector<std::string>& overrides, const Options& options,
                       const std::vector<BenchmarkSpec>& catalogue);

}  // namespace gpuvet::milabench
