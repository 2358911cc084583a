#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <future>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/units.hpp"
#include "workers/host/hidden_records.hpp"

namespace gpuvet::host {

/// A user's shell line, running in a process group of its own, and the lines that it writes to DATA_FD or hides in
/// its standard output. The rest of that goes on to ours.
class Program {
 public:
  using LineHandler = std::function<void(std::string_view)>;

  struct Outcome {
    int wait_status = 0;
    Seconds wall_time{};
  };

  Program(const std::string& shell_line, std::uint64_t seed, LineHandler on_line);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Of the shell. What it started in the background may still run.
  bool exited() const;
  /// Whether the shell has exited and no more lines can come.
  bool ended() const;
  Seconds age() const { return since(start_); }
  /// Handles the lines that are there, or waits a few milliseconds for some.
  void read();
  /// Ends whatever is left of the process group, by SIGTERM and then SIGKILL. Call it once.
  Outcome finish();

 private:
  void read_output();
  void hand_on(const HiddenRecords::Parts& parts) const;
  void read_to_end(Seconds patience);

  LineHandler on_line_;
  LineReader reader_;
  HiddenRecords hidden_;
  /// Each is closed at the end of its data.
  Descriptor data_;
  Descriptor output_;
  Clock::time_point start_ = Clock::now();
  /// Zero once it is reaped, after which the number may be another process's.
  pid_t shell_ = 0;
  std::future<Clock::time_point> exit_;
};

}  // namespace gpuvet::host
