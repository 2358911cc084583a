#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet {

// An enumeration's names in files are an array in the order of its values.

template <class Enum, std::size_t N>
std::string_view name_of(Enum value, const std::array<std::string_view, N>& names) {
  return names.at(static_cast<std::size_t>(value));
}

/// Throws InputError, in which `kind` says what the name should have been.
template <class Enum, std::size_t N>
Enum value_named(std::string_view name, const std::array<std::string_view, N>& names, std::string_view kind) {
  for (std::size_t i = 0; i < N; ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  throw InputError(unknown_name(kind, name, std::vector<std::string>(names.begin(), names.end())));
}

}  // namespace gpuvet
