#pragma once

#include <stdexcept>
#include <string>

namespace gpuvet {

/// Users' scripts depend on these. A run ended by signal n exits with 128 + n.
enum class ExitCode { ok = 0, failed = 1, bad_input = 2, incomplete = 3 };

/// Bad usage or bad input. The message names the place and the cause, and is shown as it is.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws std::system_error for the current errno; `action` reads like "cannot open /a/b".
[[noreturn]] void throw_errno(const std::string& action);

}  // namespace gpuvet
