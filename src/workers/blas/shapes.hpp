#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace gpuvet::gpu {

struct GemmShape {
  std::size_t m = 0;
  std::size_t n = 0;
  std::size_t k = 0;
  /// 0 is one product, not batched.
  std::size_t batch = 0;

  std::size_t matrices() const { return batch > 0 ? batch : 1; }
  double operations() const { return 2.0 * static_cast<double>(m * n) * static_cast<double>(k * matrices()); }
  bool operator==(const GemmShape&) const = default;
};

/// What expand_shapes takes, as regular expressions, so that a suite is refused before it starts.
std::string shape_pattern();
std::string batch_pattern();

/// Every combination. A shape is "m,n,k"; each of those, and `batch`, is a number or an inclusive range
/// "start:stop", which doubles, "start:stop:F" or "start:stop:xF", which multiply, or "start:stop:+STEP".
/// Throws InputError for an empty range or too many combinations.
std::vector<GemmShape> expand_shapes(const std::vector<std::string>& shapes, const std::string& batch);

}  // namespace gpuvet::gpu
