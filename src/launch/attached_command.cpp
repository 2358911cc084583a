#include "launch/attached_command.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"

namespace gpuvet::launch {
namespace {

/// Schedulers warn a job of its end with the last two.
constexpr std::array passed_on{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
/// For what the command leaves behind after a signal, between SIGTERM and SIGKILL.
constexpr Seconds time_to_tidy{2};
/// `timeout` and schedulers send one request twice, to the process and to its group.
constexpr Seconds same_request_within{1};

}  // namespace

AttachedCommand::AttachedCommand(Command command) {
  sigset_t caught;
  sigemptyset(&caught);
  Attachment attachment;
  for (const int signal : passed_on) {
    struct sigaction handling{};
    if (::sigaction(signal, nullptr, &handling) != 0) throw_errno("cannot read the handling of a signal");
    if (handling.sa_handler == SIG_IGN) {
      attachment.ignored_signals |= 1U << static_cast<unsigned>(signal);
    } else {
      sigaddset(&caught, signal);
    }
  }
  signals_ = Descriptor(::signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_.is_open()) throw_errno("cannot watch for signals");
  if (::sigprocmask(SIG_BLOCK, &caught, &mask_before_) != 0) throw_errno("cannot block signals");
  process_.emplace(std::move(command), attachment);
}

AttachedCommand::~AttachedCommand() {
  pass_signals_on();  // One still queued would end the process before it has given its exit code.
  ::sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void AttachedCommand::wait(std::vector<pollfd> watched, Clock::time_point until) {
  using std::chrono::milliseconds;
  constexpr milliseconds while_ending{50};
  watched.push_back({signals_.get(), POLLIN, 0});
  watched.push_back({process_->descriptor(), POLLIN, 0});
  const auto left = std::clamp(std::chrono::ceil<milliseconds>(until - Clock::now()), milliseconds{0},
                               kill_at_ ? while_ending : milliseconds{std::chrono::hours{1}});
  if (::poll(watched.data(), watched.size(), static_cast<int>(left.count())) < 0 && errno != EINTR) {
    throw_errno("cannot wait for the command");
  }
  if (watched.back().revents != 0) process_->update();
  if (watched.back().revents != 0 || watched[watched.size() - 2].revents != 0) pass_signals_on();
  settle_descendants();
}

void AttachedCommand::pass_signals_on() {
  signalfd_siginfo info{};
  while (::read(signals_.get(), &info, sizeof info) == sizeof info) {
    const int signal = static_cast<int>(info.ssi_signo);
    const bool asks_to_stop = signal != SIGUSR1 && signal != SIGUSR2;
    is_interrupted_ = is_interrupted_ || asks_to_stop;
    // The terminal's keys have reached the whole group. A hang-up may have reached only the session's leader.
    if (info.ssi_code == SI_KERNEL && signal != SIGHUP) continue;
    if (asks_to_stop && asked_to_stop_ && since(*asked_to_stop_) > same_request_within && signal != SIGHUP) {
      kill_at_ = Clock::now();
    }
    if (asks_to_stop && !asked_to_stop_) asked_to_stop_ = Clock::now();
    process_->signal_program(signal);
  }
}

void AttachedCommand::settle_descendants() {
  if (kill_at_) {
    if (Clock::now() >= *kill_at_) process_->kill();
    return;
  }
  const auto status = process_->wait_status();
  if (!status) return;
  if (is_interrupted_ || WIFSIGNALED(*status)) {
    process_->terminate();
    kill_at_ = after(time_to_tidy);
  } else {
    process_->release();  // It meant to leave them, as one does who starts a server.
  }
}

int AttachedCommand::exit_code() const {
  constexpr int after_signal = 128;
  const auto status = process_->wait_status();
  if (!status) return after_signal + SIGKILL;
  return WIFSIGNALED(*status) ? after_signal + WTERMSIG(*status) : WEXITSTATUS(*status);
}

}  // namespace gpuvet::launch
