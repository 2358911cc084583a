#pragma once

#include <fmt/format.h>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"

namespace gpuvet {

/// None unless it is a whole number that T can hold. The JSON library's own conversion cuts fractions off and wraps,
/// and is undefined for a large float.
template <std::integral T>
std::optional<T> as_integer(const Json& value) {
  const auto fitted = [](auto number) {
    return std::in_range<T>(number) ? std::optional(static_cast<T>(number)) : std::nullopt;
  };
  if (value.is_number_unsigned()) return fitted(value.get<std::uint64_t>());
  if (value.is_number_integer()) return fitted(value.get<std::int64_t>());
  if (!value.is_number()) return std::nullopt;
  const double number = value.get<double>();
  const bool fits = number >= static_cast<double>(std::numeric_limits<T>::min()) &&
                    number < std::ldexp(1.0, std::numeric_limits<T>::digits);
  return fits && number == std::floor(number) ? std::optional(static_cast<T>(number)) : std::nullopt;
}

/// For a number that sizes something, or is reckoned with.
template <std::integral T>
struct IntegerBounds {
  T least = std::numeric_limits<T>::min();
  T most = std::numeric_limits<T>::max();
};

/// Throws InputError, which gives `name`.
template <std::integral T>
T integer_named(std::string_view name, const Json& value, IntegerBounds<T> bounds = {}) {
  const auto number = as_integer<T>(value);
  if (number && *number >= bounds.least && *number <= bounds.most) return *number;
  throw InputError(fmt::format("'{}' must be a whole number from {} to {}", name, bounds.least, bounds.most));
}

template <std::integral T>
std::vector<T> integers_named(std::string_view name, const Json& list) {
  std::vector<T> numbers;
  for (const Json& value : list.get_ref<const Json::array_t&>()) numbers.push_back(integer_named<T>(name, value));
  return numbers;
}

/// None if the key is absent or null.
template <std::integral T>
std::optional<T> optional_integer(const Json& object, const char* key, IntegerBounds<T> bounds = {}) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return integer_named<T>(key, *found, bounds);
}

/// Throws Json::exception if the key is absent.
template <std::integral T>
T integer_at(const Json& object, const char* key, IntegerBounds<T> bounds = {}) {
  return integer_named<T>(key, object.at(key), bounds);
}

}  // namespace gpuvet
