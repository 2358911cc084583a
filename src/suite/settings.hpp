#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/catalogue.hpp"
#include "suite/node.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {

/// What a suite says about one parameter.
struct Setting {
  std::string parameter;
  /// Typed. None leaves the default.
  std::optional<Json> value;
  bool names_devices = false;
  std::string place;
  /// The value as written, for the key of a matrix combination.
  std::string label;
};

/// The parameter that a member of `parameters` or `matrix` names. `key` is the entry's. Throws InputError.
const ParameterSpec& parameter_named_by(const Node& member, const BenchmarkSpec& benchmark, const std::string& key);

/// Throws InputError.
Setting read_setting(const ParameterSpec& parameter, const Node& value, const std::string& key, Problems& problems);

}  // namespace gpuvet::suite
