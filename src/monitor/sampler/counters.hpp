#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace gpuvet::monitor {

/// A file of /proc or /sys that stays open, since opening it costs more than reading it.
class OpenFile {
 public:
  explicit OpenFile(fs::path path) : path_(std::move(path)) {}
  /// Empty if it cannot be read.
  std::string read();

 private:
  fs::path path_;
  Descriptor file_;
};

using Counts = std::map<std::string, double>;

/// Turns counters into rates over a window that trails the present.
class Rates {
 public:
  explicit Rates(Seconds window) : window_(window) {}
  /// For each second. A counter that is new or has gone back has none.
  Counts update(const Counts& counts);

 private:
  Seconds window_;
  std::deque<std::pair<Clock::time_point, Counts>> history_;
};

}  // namespace gpuvet::monitor
