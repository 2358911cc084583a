#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace gpuvet::score {

struct ConfigEntry {
  /// None leaves the weight that the run recorded.
  std::optional<double> weight = {};
  bool enabled = true;
};

using Weights = std::map<std::string, ConfigEntry>;

/// The benchmarks of a milabench config, with `include`, `inherits` and `*` applied. An entry may also be a bare
/// weight. Throws InputError.
Weights read_weights(const fs::path& path);

}  // namespace gpuvet::score
