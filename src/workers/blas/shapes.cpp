#include "workers/blas/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::gpu {
namespace {

constexpr std::size_t max_combinations = 100'000;

std::string range_pattern() {
  // At most 7 digits, so that no product of sizes overflows.
  return fmt::format(R"({0}(:{0}(:(x?([2-9]|[1-9][0-9]{{1,5}})|\+{0}))?)?)", "[1-9][0-9]{0,6}");
}

std::vector<std::size_t> expand_range(const std::string& range) {
  const auto parts = split(range, ':');
  const auto number = [](std::string_view text) {
    return static_cast<std::size_t>(parse_integer(text.substr(text.starts_with('x') ? 1 : 0)).value_or(0));
  };
  if (parts.size() == 1) return {number(range)};
  const std::string step = parts.size() > 2 ? parts[2] : "2";
  std::vector<std::size_t> values;
  for (std::size_t value = number(parts[0]); value <= number(parts[1]) && values.size() <= max_combinations;
       value = step.starts_with('+') ? value + number(step) : value * number(step)) {
    values.push_back(value);
  }
  if (values.empty()) throw InputError(fmt::format("the range {} is empty: it starts above its end", range));
  return values;
}

void multiply_out(std::vector<GemmShape>& shapes, const std::string& range, std::size_t GemmShape::* field) {
  const auto values = expand_range(range);
  if (shapes.size() * values.size() > max_combinations) {
    throw InputError(fmt::format("the ranges give more than {} shapes", max_combinations));
  }
  std::vector<GemmShape> product;
  for (GemmShape shape : shapes) {
    for (const std::size_t value : values) {
      shape.*field = value;
      product.push_back(shape);
    }
  }
  shapes = std::move(product);
}

}  // namespace

std::string shape_pattern() { return fmt::format("{0},{0},{0}", range_pattern()); }

std::string batch_pattern() { return "0|" + range_pattern(); }

std::vector<GemmShape> expand_shapes(const std::vector<std::string>& shapes, const std::string& batch) {
  if (!matches_whole(batch, batch_pattern())) throw InputError(fmt::format("'{}' is not a batch", printable(batch)));
  std::vector<GemmShape> all;
  for (const auto& text : shapes) {
    if (!matches_whole(text, shape_pattern())) throw InputError(fmt::format("'{}' is not m,n,k", printable(text)));
    const auto sizes = split(text, ',');
    std::vector<GemmShape> combinations(1);
    multiply_out(combinations, batch, &GemmShape::batch);
    multiply_out(combinations, sizes[0], &GemmShape::m);
    multiply_out(combinations, sizes[1], &GemmShape::n);
    multiply_out(combinations, sizes[2], &GemmShape::k);
    for (const auto& shape : combinations) {
      // Overlapping ranges must not report one metric twice.
      if (shapes.size() == 1 || std::ranges::find(all, shape) == all.end()) all.push_back(shape);
    }
  }
  return all;
}

}  // namespace gpuvet::gpu
