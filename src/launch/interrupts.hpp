#pragma once

#include <poll.h>

#include <csignal>
#include <optional>
#include <vector>

#include "base/descriptor.hpp"
#include "base/units.hpp"

namespace gpuvet::launch {

/// While it lives, SIGINT, SIGTERM and SIGHUP do not end the process but are noted here. Under nohup, SIGHUP stays
/// ignored.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  /// The first that has come.
  std::optional<int> signal();

  /// Sleeps until one of `watched` is ready, a signal comes, or it is `until`.
  void wait(std::vector<pollfd> watched, Clock::time_point until);

 private:
  sigset_t mask_before_{};
  Descriptor queue_;
  std::optional<int> first_;
};

}  // namespace gpuvet::launch
