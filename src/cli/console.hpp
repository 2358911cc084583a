#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"

namespace gpuvet::cli {

/// Where a command's words go. Results are on standard output, and all else is on standard error.
struct Console {
  bool json = false;
  bool verbose = false;
  bool only_errors = false;

  // Each takes one message without its last newline, and makes it safe for a terminal.
  void say(std::string_view message) const;
  void warn(std::string_view message) const;
  /// Under --json, it is also the one document of standard output.
  void fail(std::string_view message, int exit_code) const;
};

/// To standard output, as it is. A reader that has gone is no error; a full disk throws std::system_error.
void print(std::string_view text);
void print_json(const Json& document);

/// Whether the descriptor is a terminal and NO_COLOR is not set.
bool takes_colour(int descriptor);

}  // namespace gpuvet::cli
