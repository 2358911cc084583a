#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workers/onnx/session.hpp"

namespace gpuvet::ort {

/// What decides the sizes that a model leaves open.
struct OpenSizes {
  /// For an input's first axis.
  std::int64_t batch_size = 1;
  /// For the second axis of an input of integers.
  std::int64_t seq_length = 1;
  /// Whole shapes, by the input's name.
  std::map<std::string, Shape> shapes = {};
};

/// From words such as "pixels:1x3x640x640". Throws InputError.
std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& words);

/// Standard normal numbers, integers from 0 to below `integer_bound`, and ones for a mask. Throws sdk::JobError.
Owned random_tensor(const Runtime& runtime, const Input& input, const OpenSizes& sizes, int integer_bound,
                    std::uint64_t seed);

/// None unless it is a tensor of real numbers.
std::optional<std::vector<double>> real_values(const Runtime& runtime, const Owned& tensor);

/// The length of the difference over that of `expected`. It is infinite if they differ in size, or in which of their
/// elements are finite.
double relative_difference(std::span<const double> values, std::span<const double> expected);

}  // namespace gpuvet::ort
