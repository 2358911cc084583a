#include "workers/onnx/tensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "machine/host_limits.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/half.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::ort {
namespace {

/// ONNX's numbers.
enum class Type { f32 = 1, u8, i8, u16, i16, i32, i64, text, boolean, f16, f64, u32, u64, bf16 = 16 };

bool is_real(Type type) { return type == Type::f32 || type == Type::f16 || type == Type::f64 || type == Type::bf16; }

[[noreturn]] void refuse_input(const Input& input, const std::string& reason) {
  throw sdk::JobError(return_code::invalid_argument, fmt::format("the input '{}' {}", printable(input.name), reason));
}

Shape closed_shape(const Input& input, const OpenSizes& sizes) {
  if (const auto given = sizes.shapes.find(input.name); given != sizes.shapes.end()) return given->second;
  Shape shape = input.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    if (axis > 1 || (axis == 1 && is_real(static_cast<Type>(input.type)))) {
      refuse_input(input, fmt::format("leaves the size of axis {} open; give its whole shape in input_shapes", axis));
    }
    shape[axis] = axis == 0 ? sizes.batch_size : sizes.seq_length;
  }
  return shape;
}

template <class T, class Draw>
void fill_as(void* data, std::size_t count, const Draw& draw) {
  std::generate_n(static_cast<T*>(data), count, [&] { return static_cast<T>(draw()); });
}

template <class T, class Convert = std::identity>
std::vector<double> read_as(const void* data, std::size_t count, Convert convert = {}) {
  std::vector<double> values(count);
  std::ranges::transform(std::span(static_cast<const T*>(data), count), values.begin(), convert);
  return values;
}

}  // namespace

std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& words) {
  std::map<std::string, Shape> shapes;
  for (const std::string& word : words) {
    const std::size_t colon = word.rfind(':');
    Shape shape;
    for (const std::string& size : split(word.substr(colon + 1), 'x'))
      shape.push_back(parse_integer(size).value_or(-1));
    if (colon == std::string::npos || std::ranges::min(shape) < 0) {
      throw InputError(fmt::format("'{}' in input_shapes is not such as pixels:1x3x640x640", printable(word)));
    }
    shapes[word.substr(0, colon)] = shape;
  }
  return shapes;
}

Owned random_tensor(const Runtime& runtime, const Input& input, const OpenSizes& sizes, int integer_bound,
                    std::uint64_t seed) {
  const Shape shape = closed_shape(input, sizes);
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(size);
  if (elements * sizeof(double) > static_cast<double>(machine::usable_memory_bytes().value_or(1ULL << 40U))) {
    refuse_input(input, fmt::format("has {:g} elements, too many for the host's memory", elements));
  }
  const auto count = static_cast<std::size_t>(elements);
  Owned tensor = runtime.make("make an input", api::release_value, api::create_tensor_as_ort_value, runtime.allocator(),
                              shape.data(), shape.size(), input.type);
  void* const data = runtime.get<void*>("make an input", api::get_tensor_mutable_data, tensor.get());

  std::mt19937_64 engine(seed);
  std::normal_distribution<float> normal;
  const bool is_mask = lower_case(input.name).find("mask") != std::string::npos;
  const auto real = [&] { return is_mask ? 1 : normal(engine); };
  const auto whole = [&] { return is_mask ? 1 : engine() % static_cast<std::uint64_t>(integer_bound); };
  switch (static_cast<Type>(input.type)) {
    case Type::f32:
      fill_as<float>(data, count, real);
      break;
    case Type::f64:
      fill_as<double>(data, count, real);
      break;
    case Type::f16:
      fill_as<std::uint16_t>(data, count, [&] { return sdk::to_half(real()); });
      break;
    case Type::bf16:
      fill_as<std::uint16_t>(data, count, [&] { return std::bit_cast<std::uint32_t>(real()) >> 16U; });
      break;
    case Type::boolean:
      fill_as<bool>(data, count, whole);
      break;
    case Type::u8:
    case Type::i8:
      fill_as<std::uint8_t>(data, count, whole);
      break;
    case Type::u16:
    case Type::i16:
      fill_as<std::uint16_t>(data, count, whole);
      break;
    case Type::u32:
    case Type::i32:
      fill_as<std::uint32_t>(data, count, whole);
      break;
    case Type::u64:
    case Type::i64:
      fill_as<std::uint64_t>(data, count, whole);
      break;
    default:
      refuse_input(input, fmt::format("has ONNX's element type {}, of which gpuvet makes no data", input.type));
  }
  return tensor;
}

std::optional<std::vector<double>> real_values(const Runtime& runtime, const Owned& tensor) {
  constexpr const char* action = "read an output";
  if (runtime.get<int>(action, api::is_tensor, tensor.get()) == 0) return std::nullopt;
  const Owned info =
      runtime.make(action, api::release_tensor_type_and_shape_info, api::get_tensor_type_and_shape, tensor.get());
  const auto type = static_cast<Type>(runtime.get<int>(action, api::get_tensor_element_type, info.get()));
  if (!is_real(type)) return std::nullopt;
  const auto count = runtime.get<std::size_t>(action, api::get_tensor_shape_element_count, info.get());
  const void* data = runtime.get<void*>(action, api::get_tensor_mutable_data, tensor.get());
  if (type == Type::f32) return read_as<float>(data, count);
  if (type == Type::f64) return read_as<double>(data, count);
  if (type == Type::f16) return read_as<std::uint16_t>(data, count, sdk::from_half);
  return read_as<std::uint16_t>(data, count, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
}

double relative_difference(std::span<const double> values, std::span<const double> expected) {
  constexpr double unlike = std::numeric_limits<double>::infinity();
  if (values.size() != expected.size()) return unlike;
  double difference = 0;
  double length = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) != std::isfinite(expected[i])) return unlike;
    if (!std::isfinite(values[i])) continue;
    difference += (values[i] - expected[i]) * (values[i] - expected[i]);
    length += expected[i] * expected[i];
  }
  return difference == 0 ? 0 : std::sqrt(difference / length);
}

}  // namespace gpuvet::ort
