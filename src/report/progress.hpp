#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace gpuvet::report {

struct Activity {
  std::string job;
  /// The worker's own text.
  std::string message;
};

struct RunProgress {
  std::size_t done = 0;
  std::size_t planned = 0;
  Seconds elapsed{0};
  std::vector<Activity> running;
};

/// Fewer than `rows` lines, each narrower than `columns`, so that the terminal neither wraps nor scrolls them away.
std::vector<std::string> progress_lines(const RunProgress& progress, std::size_t columns, std::size_t rows);

/// A few lines at the foot of the terminal on standard error, redrawn in place. Does nothing if there is no terminal.
class LiveDisplay {
 public:
  LiveDisplay(bool wanted, bool colour);
  LiveDisplay(const LiveDisplay&) = delete;
  LiveDisplay& operator=(const LiveDisplay&) = delete;
  ~LiveDisplay() { clear(); }

  bool is_live() const { return live_; }
  void draw(const RunProgress& progress);
  /// Call it before anything else is written.
  void clear();

 private:
  void replace_with(std::vector<std::string> lines);

  bool live_;
  bool colour_;
  std::vector<std::string> shown_;
};

/// Whether the descriptor is a terminal that understands escape sequences.
bool is_terminal(int descriptor);

}  // namespace gpuvet::report
