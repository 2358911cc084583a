#include "report/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuvet::report {
namespace {

constexpr std::size_t bar_columns = 20;
/// A line for each GPU of the usual node.
constexpr std::size_t most_jobs_shown = 8;

/// No character is wider in columns than it is long in bytes.
std::string fitted(std::string line, std::size_t columns) {
  if (line.size() < columns) return line;
  std::size_t end = columns - 1;
  while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xC0U) == 0x80U) --end;
  line.resize(end);
  return line;
}

}  // namespace

bool is_terminal(int descriptor) { return ::isatty(descriptor) == 1 && environment_variable("TERM") != "dumb"; }

std::vector<std::string> progress_lines(const RunProgress& progress, std::size_t columns, std::size_t rows) {
  const std::size_t filled = bar_columns * progress.done / std::max<std::size_t>(progress.planned, 1);
  const auto seconds = static_cast<std::int64_t>(progress.elapsed.count());
  std::vector<std::string> lines{fmt::format("{}/{} jobs  {}:{:02}  [{:<{}}]", progress.done, progress.planned,
                                             seconds / 60, seconds % 60, std::string(filled, '#'), bar_columns)};
  const std::size_t room = std::min(most_jobs_shown, std::max<std::size_t>(rows, 3) - 2);
  const std::size_t shown = progress.running.size() <= room ? progress.running.size() : room - 1;
  for (std::size_t index = 0; index < shown; ++index) {
    const Activity& activity = progress.running[index];
    lines.push_back(
        printable(fmt::format("  {}{}{}", activity.job, activity.message.empty() ? "" : ": ", activity.message)));
  }
  if (shown < progress.running.size()) lines.push_back(fmt::format("  and {} more", progress.running.size() - shown));
  for (std::string& line : lines) line = fitted(std::move(line), columns);
  return lines;
}

LiveDisplay::LiveDisplay(bool wanted, bool colour) : live_(wanted && is_terminal(STDERR_FILENO)), colour_(colour) {}

void LiveDisplay::draw(const RunProgress& progress) {
  if (!live_) return;
  // In the background, the foot of the terminal is the shell's.
  if (const pid_t owner = ::tcgetpgrp(STDERR_FILENO); owner > 0 && owner != ::getpgrp()) {
    shown_.clear();
    return;
  }
  winsize size{};
  const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0;
  replace_with(progress_lines(progress, known ? size.ws_col : 80U, known ? size.ws_row : 24U));
}

void LiveDisplay::clear() { replace_with({}); }

void LiveDisplay::replace_with(std::vector<std::string> lines) {
  if (lines == shown_) return;
  std::string text = shown_.empty() ? "" : fmt::format("\r\033[{}A\033[J", shown_.size());
  for (const std::string& line : lines) {
    text += colour_ && &line == &lines.front() ? fmt::format("\033[1m{}\033[0m\n", line) : line + '\n';
  }
  shown_ = std::move(lines);
  live_ = std::fputs(text.c_str(), stderr) >= 0;
}

}  // namespace gpuvet::report
