#include "workers/host/linear_system.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace gpuvet::host {
namespace {

/// Unlike std::max, it does not lose a NaN.
double infinity_norm(std::span<const double> values) {
  double norm = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<double>::quiet_NaN();
    norm = std::max(norm, std::abs(value));
  }
  return norm;
}

}  // namespace

double LinearSystem::operations() const {
  const auto n = static_cast<double>(order_);
  return ((2.0 / 3 * n) + 1.5) * n * n;
}

double LinearSystem::entry(std::size_t row, std::size_t column) const {
  return (static_cast<double>(static_cast<std::int64_t>(bits_[(column * order_) + row] >> 11U)) * 0x1p-53) - 0.5;
}

void LinearSystem::generate(Team& team, std::span<double> a, std::span<double> b) const {
  team.run([&](std::size_t member) {
    const Share columns = team.share(member, order_);
    for (std::size_t column = columns.begin; column < columns.end; ++column) {
      for (std::size_t row = 0; row < order_; ++row) a[(column * order_) + row] = entry(row, column);
    }
  });
  for (std::size_t row = 0; row < order_; ++row) b[row] = entry(row, order_);
}

double LinearSystem::scaled_residual(Team& team, std::span<const double> x) const {
  std::vector<double> b(order_);
  std::vector<double> residuals(order_);
  std::vector<double> row_sums(order_);
  team.run([&](std::size_t member) {
    const Share rows = team.share(member, order_);
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      double product = 0;
      double row_sum = 0;
      for (std::size_t column = 0; column < order_; ++column) {
        const double value = entry(row, column);
        product += value * x[column];
        row_sum += std::abs(value);
      }
      b[row] = entry(row, order_);
      residuals[row] = product - b[row];
      row_sums[row] = row_sum;
    }
  });
  // HPL's epsilon is the unit round-off, which is half of C++'s.
  constexpr double epsilon = std::numeric_limits<double>::epsilon() / 2;
  const double scale = (infinity_norm(row_sums) * infinity_norm(x)) + infinity_norm(b);
  // An x so large that the scale overflows would otherwise pass with a residual of zero.
  if (!std::isfinite(scale)) return std::numeric_limits<double>::quiet_NaN();
  return infinity_norm(residuals) / scale / (epsilon * static_cast<double>(order_));
}

std::size_t default_order(std::size_t threads, std::optional<std::uint64_t> available_bytes) {
  // Two seconds of a core that runs OpenBLAS's slowest kernels.
  constexpr double operations_per_thread = 20 * giga;
  constexpr std::size_t multiple = 256;
  double order = std::cbrt(1.5 * operations_per_thread * static_cast<double>(threads));
  if (available_bytes) order = std::min(order, std::sqrt(static_cast<double>(*available_bytes) / 2 / sizeof(double)));
  return std::max(static_cast<std::size_t>(order) / multiple, std::size_t{1}) * multiple;
}

}  // namespace gpuvet::host
