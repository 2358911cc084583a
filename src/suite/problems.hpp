#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace gpuvet::suite {

/// "place: message", as one line that is safe to print.
std::string located(std::string_view place, std::string_view message);

[[noreturn]] void fail_at(std::string_view place, std::string_view message);

/// Gathers what is wrong with a suite, so that one attempt shows it all. A repeat, as from an anchor that many
/// entries share, is kept once.
class Problems {
 public:
  void error(std::string_view place, std::string_view message) { add_error(located(place, message)); }
  void warn(std::string_view place, std::string_view message);
  /// For an error that does no harm; `reason` says why not.
  void warn_of(const InputError& error, std::string_view reason);

  /// Runs `check` and keeps the InputError that it throws. Does nothing once there are more errors than are shown.
  template <class Check>
  void attempt(const Check& check) {
    if (errors_.size() > max_shown) return;
    try {
      check();
    } catch (const InputError& error) {
      add_error(error.what());
    }
  }

  /// For when a warning is the likely cause of an error, and would be lost with the suite.
  void promote_warnings();

  /// Repeats included.
  std::size_t failures() const { return failures_; }
  /// The errors, one a line.
  std::string report() const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  static constexpr std::size_t max_shown = 20;

  void add_error(const std::string& line);
  void add_warning(const std::string& line);

  std::size_t failures_ = 0;
  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
};

}  // namespace gpuvet::suite
