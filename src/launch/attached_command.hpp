#pragma once

#include <poll.h>

#include <csignal>
#include <optional>
#include <vector>

#include "base/units.hpp"
#include "launch/kept_process.hpp"

namespace gpuvet::launch {

/// A user's command, run as if gpuvet were not in between: with our terminal, process group and descriptors, and with
/// the signals that are sent to us. If a signal ends it or us, nothing that it started survives.
class AttachedCommand {
 public:
  /// Throws std::system_error.
  explicit AttachedCommand(Command command);
  AttachedCommand(const AttachedCommand&) = delete;
  AttachedCommand& operator=(const AttachedCommand&) = delete;
  ~AttachedCommand();

  /// Sleeps until one of `watched` is ready, something happens to the command, or it is `until`.
  void wait(std::vector<pollfd> watched, Clock::time_point until);

  bool has_ended() const { return process_->is_gone() || (kill_at_ && since(*kill_at_) > time_to_die); }
  /// Why it could not be started; empty if it could.
  const std::string& start_error() const { return process_->start_error(); }
  /// Once it has ended: as a shell gives it, so 128 + n after signal n.
  int exit_code() const;

 private:
  /// A process that is stuck in the driver is left to the keeper.
  static constexpr Seconds time_to_die{1};

  void pass_signals_on();
  void settle_descendants();

  sigset_t mask_before_{};
  Descriptor signals_;
  std::optional<KeptProcess> process_;
  std::optional<Clock::time_point> asked_to_stop_;
  bool is_interrupted_ = false;
  std::optional<Clock::time_point> kill_at_;
};

}  // namespace gpuvet::launch
