#pragma once

#include <span>
#include <string>
#include <string_view>

namespace gpuvet::fuzz {

/// Gives any bytes to some parsers, which must read them soundly or refuse them with a message that is safe to print.
struct Target {
  /// Also that of its folder in corpus/.
  std::string_view name;
  /// Whether any parser accepted the text. Throws if one broke a promise.
  bool (*feed)(const std::string& text);
};

std::span<const Target> targets();

}  // namespace gpuvet::fuzz
