#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "suite/milabench/nodes.hpp"

namespace gpuvet::milabench {

/// milabench's batch sizing: the system file's `options.sizer`, and over those MILABENCH_SIZER_*. Throws InputError.
class Sizer {
 public:
  static bool is_in_environment();

  /// `system` is the mapping of that name, and may be empty.
  Sizer(const Node& system, Problems& problems);

  /// The entry's batch in place of `usual`, if it is to have another.
  std::optional<Node> batch_for(const std::string& key, std::int64_t usual, Problems& problems) const;

 private:
  std::optional<double> observed_batch(const std::string& key) const;

  /// Empty if no batch is to change.
  Node options_;
  Node observations_;
  double capacity_bytes_ = 0;
};

}  // namespace gpuvet::milabench
