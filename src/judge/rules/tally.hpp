#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace gpuvet::rules {

/// The names that one message is about, which may be thousands.
class Tally {
 public:
  void add(std::string_view name) {
    if (count_++ == 0) first_ = printable(name, 160);
  }

  explicit operator bool() const { return count_ > 0; }

  /// "'a'", or "'a' and 7 more".
  std::string text() const {
    return count_ == 1 ? fmt::format("'{}'", first_) : fmt::format("'{}' and {} more", first_, count_ - 1);
  }

 private:
  std::string first_;
  std::size_t count_ = 0;
};

}  // namespace gpuvet::rules
