#include "cli/console.hpp"

#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "report/progress.hpp"

namespace gpuvet::cli {
namespace {

constexpr std::size_t longest_line = 2000;

// There is nowhere to report a failure to write here, and a run must outlive its terminal.
void tell(std::string_view lead, std::string_view message) {
  std::string text;
  for (const std::string& line : split(message, '\n')) {
    text.append(lead).append(printable(line, longest_line)).append("\n");
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void Console::say(std::string_view message) const {
  if (!only_errors) tell("", message);
}

void Console::warn(std::string_view message) const {
  if (!only_errors) tell("warning: ", message);
}

void Console::fail(std::string_view message, int exit_code) const {
  tell("error: ", message);
  if (!json) return;
  const std::string document = dump_json({{"error", message}, {"exit_code", exit_code}}, 2) + '\n';
  std::fputs(document.c_str(), stdout);
}

void print(std::string_view text) {
  try {
    write_all(STDOUT_FILENO, text, "to standard output");
  } catch (const std::system_error& error) {
    // A terminal that has hung up gives EIO.
    if (error.code() != std::errc::broken_pipe && error.code() != std::errc::io_error) throw;
  }
}

void print_json(const Json& document) { print(dump_json(document, 2) + '\n'); }

bool takes_colour(int descriptor) {
  return report::is_terminal(descriptor) && environment_variable("NO_COLOR").value_or("").empty();
}

}  // namespace gpuvet::cli
