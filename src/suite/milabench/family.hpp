#pragma once

#include <string>
#include <vector>

#include "suite/milabench/nodes.hpp"

// Which entry inherits from which in the config of milabench v0.0.10, where an override of one reaches its heirs.
namespace gpuvet::milabench {

struct Ancestor {
  std::string name;
  /// The parameters that the heir, or an entry between the two, sets itself.
  std::vector<std::string> overruled;
};

/// The furthest first, which for every key is `_defaults`.
std::vector<Ancestor> ancestors_of(const std::string& key);

/// Those of the ancestor's settings that reach the heir.
Node inherited_from(const Ancestor& ancestor, Node settings);

}  // namespace gpuvet::milabench
