#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::judge {

/// What one figure must reach; data/reference.json explains the fields.
struct Floor {
  std::optional<double> share_of_limit;
  std::optional<double> share_of_siblings;
  std::optional<double> ceiling;
  /// The library with which a tighter floor would hold, if there is one.
  std::string missing_library = {};
};

/// What is expected of one GPU.
struct Expectation {
  /// Whether the floors come from measurements of this very model.
  bool measured = false;
  /// Operations of one SM in one cycle, by kind of arithmetic.
  std::map<std::string, double> per_clock;
  /// By Gauge::id.
  std::map<std::string, Floor> floors;
};

/// From the document data/reference.json. `libraries` are the sonames that the workers load. Throws InputError.
Expectation expectation_for(const Json& reference, const machine::Gpu& gpu, const std::vector<std::string>& libraries);

}  // namespace gpuvet::judge
