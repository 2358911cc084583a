#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace gpuvet::calls {

// The error allowed, as a share of a typical output's size. A wrong output is off by about 1.

/// Inputs, sums and output in FP32.
inline constexpr double fp32_error = 2e-4;
/// FP16 or TF32 inputs or an FP16 output, with sums in FP32, which may be joined in FP16.
inline constexpr double short_number_error = 0.1;
/// Sums in FP16, or a transform that magnifies the rounding of short numbers.
inline constexpr double short_sum_error = 0.5;

/// The products that the host works out for a call, which take it some 30 ms.
inline constexpr std::size_t usual_effort = std::size_t{1} << 23U;

/// One element of an output, worked out in FP64.
struct Expected {
  std::size_t offset = 0;
  double value = 0;
};

/// An output whose elements are sums of products of random_values.
struct Reference {
  /// Without any gaps between them.
  std::size_t elements = 0;
  /// In the longest sum.
  std::size_t terms = 0;
  double allowed_error = 0;
  std::function<Expected(std::size_t element)> element;
};

/// For a sum of that many products. `share` is one of the above.
double allowed_error(double share, std::size_t terms);

struct Audit {
  std::size_t compared = 0;
  std::size_t wrong = 0;
  /// Among all elements, and not counted above.
  std::size_t not_finite = 0;
  double worst_error = 0;
  /// "element 7 is 1.5 and should be 0.25"; empty if none is wrong.
  std::string first_wrong;

  std::size_t faults() const { return wrong + not_finite; }
  double error_rate() const { return static_cast<double>(faults()) / static_cast<double>(compared + not_finite); }
  /// What is wrong, as a clause.
  std::string describe() const;
};

/// Requires every element to be finite, and compares as many as `effort` products allow, spread over all the output.
/// Its gaps must be NaN.
Audit audit(std::span<const float> output, const Reference& reference, std::uint64_t seed,
            std::size_t effort = usual_effort);

}  // namespace gpuvet::calls
