#include "suite/problems.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/file_error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace gpuvet::suite {
namespace {

constexpr std::size_t max_warnings = 100;

FileError located_error(std::string_view place, std::string_view message) {
  return {printable(place), printable(message, 600)};
}

}  // namespace

std::string located(std::string_view place, std::string_view message) { return located_error(place, message).what(); }

void fail_at(std::string_view place, std::string_view message) { throw located_error(place, message); }

void Problems::warn(std::string_view place, std::string_view message) { add_warning(located(place, message)); }

void Problems::warn_of(const InputError& error, std::string_view reason) {
  add_warning(fmt::format("{} {}", error.what(), reason));
}

void Problems::add_warning(const std::string& line) {
  if (warnings_.size() < max_warnings) {
    add_once(warnings_, line);
  } else if (warnings_.size() == max_warnings) {
    warnings_.push_back(line + " (later warnings are not shown)");
  }
}

void Problems::add_error(const std::string& line) {
  ++failures_;
  if (errors_.size() <= max_shown) add_once(errors_, line);
}

void Problems::promote_warnings() {
  for (const std::string& warning : warnings_) add_error(warning);
}

std::string Problems::report() const {
  std::vector<std::string> lines = errors_;
  if (lines.size() > max_shown) lines.back() = fmt::format("there are more errors than these {}", max_shown);
  return join(lines, "\n");
}

}  // namespace gpuvet::suite
