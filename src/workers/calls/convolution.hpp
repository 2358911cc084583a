#pragma once

#include <optional>
#include <span>
#include <vector>

#include "workers/calls/audit.hpp"
#include "workers/calls/call.hpp"
#include "workers/calls/values.hpp"

namespace gpuvet::calls {

/// Two leading dimensions, and then two or three of space.
struct Layout {
  std::vector<int> sizes;
  std::vector<int> strides;

  std::size_t elements() const;
  /// With the gaps between the elements.
  std::size_t extent() const;
};

/// y = x * w, or one of its two gradients, as cuDNN does it.
struct Convolution {
  /// By the tensor that it writes: y, x or w.
  enum class Function { forward, backward_data, backward_filter };

  /// Throws InputError.
  explicit Convolution(const Call& call);

  /// It borrows the values, and ignores those of the tensor that is written. The error allowed depends on the
  /// algorithm that ran.
  Reference reference(std::span<const float> x_values, std::span<const float> w_values, std::span<const float> y_values,
                      int used_algorithm) const;

  std::string stem;
  Function function;
  /// cuDNN's number for it; none leaves the choice to cuDNN.
  std::optional<int> algorithm;
  Layout x;
  Layout w;
  Layout y;
  std::vector<int> padding;
  std::vector<int> steps;
  std::vector<int> dilation;
  /// A true convolution does, and a cross-correlation does not.
  bool flips_filter;
  Storage storage;
  Storage sums;
  bool uses_tensor_cores;
};

/// SuperBench's.
std::vector<Call> default_convolutions();

}  // namespace gpuvet::calls
