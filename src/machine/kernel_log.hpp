#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "machine/health.hpp"

namespace gpuvet::machine {

/// Finds the GPU and NVSwitch errors among the kernel's messages, which it is given oldest first.
class LogScanner {
 public:
  void scan(double time, std::string_view message);
  const std::vector<LogEvent>& events() const { return events_; }

 private:
  std::vector<LogEvent> events_;
  /// The driver names a GPU that has fallen off the bus two lines before it says so.
  std::string last_named_;
};

/// Keeps only the latest of the events that say the same of one device, and keeps them sorted.
void add_event(std::vector<LogEvent>& events, LogEvent event);

}  // namespace gpuvet::machine
