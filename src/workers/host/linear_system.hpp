#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "workers/host/seeded.hpp"
#include "workers/host/team.hpp"

namespace gpuvet::host {

/// HPL's problem: A x = b, with seeded entries uniform in [-0.5, 0.5).
class LinearSystem {
 public:
  LinearSystem(std::size_t order, std::uint64_t seed) : order_(order), bits_(seed) {}

  /// HPL's count, 2/3 n^3 + 3/2 n^2.
  double operations() const;
  /// `a` is column-major.
  void generate(Team& team, std::span<double> a, std::span<double> b) const;
  /// |A x - b| / (eps (|A| |x| + |b|) n) in the infinity norm, from entries made afresh. NaN if x is not finite.
  double scaled_residual(Team& team, std::span<const double> x) const;

 private:
  /// The column after A's last is b.
  double entry(std::size_t row, std::size_t column) const;

  std::size_t order_;
  SeededBits bits_;
};

/// HPL's threshold. NaN does not pass.
inline constexpr double residual_limit = 16;
inline bool residual_passes(double scaled_residual) { return scaled_residual < residual_limit; }

/// An order that these threads solve in a few seconds at most, in at most half of the memory. It depends on no
/// measurement, so that like machines solve like problems.
std::size_t default_order(std::size_t threads, std::optional<std::uint64_t> available_bytes);

}  // namespace gpuvet::host
