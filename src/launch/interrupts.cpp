#include "launch/interrupts.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace gpuvet::launch {

Interrupts::Interrupts() {
  sigset_t caught;
  sigemptyset(&caught);
  sigaddset(&caught, SIGINT);
  sigaddset(&caught, SIGTERM);
  struct sigaction hangup{};
  if (::sigaction(SIGHUP, nullptr, &hangup) != 0) throw_errno("cannot read the handling of SIGHUP");
  if (hangup.sa_handler != SIG_IGN) sigaddset(&caught, SIGHUP);

  const int number = ::signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
  if (number < 0) throw_errno("cannot watch for signals");
  queue_ = Descriptor(number);
  if (::sigprocmask(SIG_BLOCK, &caught, &mask_before_) != 0) throw_errno("cannot block signals");
}

Interrupts::~Interrupts() {
  signal();  // One still queued would end the process before it has given its exit code.
  ::sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

std::optional<int> Interrupts::signal() {
  signalfd_siginfo info{};
  while (::read(queue_.get(), &info, sizeof info) == sizeof info) {
    if (!first_) first_ = static_cast<int>(info.ssi_signo);
  }
  return first_;
}

void Interrupts::wait(std::vector<pollfd> watched, Clock::time_point until) {
  using std::chrono::milliseconds;
  watched.push_back({queue_.get(), POLLIN, 0});
  const auto left = std::clamp(std::chrono::ceil<milliseconds>(until - Clock::now()), milliseconds{0},
                               milliseconds{std::chrono::hours{1}});
  if (::poll(watched.data(), watched.size(), static_cast<int>(left.count())) < 0 && errno != EINTR) {
    throw_errno("cannot wait for the workers");
  }
  signal();
}

}  // namespace gpuvet::launch
