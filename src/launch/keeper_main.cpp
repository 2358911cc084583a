// gpuvet-keeper PROGRAM ARGS...: runs a program, and sees to it that nothing it starts outlives it or gpuvet.
// It is a process of its own because gpuvet can do nothing after a SIGKILL.

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <map>
#include <thread>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launch/keeper_protocol.hpp"

namespace gpuvet::launch::keeper {
namespace {

/// A failure means that gpuvet is gone, which the lifeline shows too.
void tell(char letter, int number) {
  const std::string line = fmt::format("{}{}\n", letter, number);
  ::send(lifeline_descriptor, line.data(), line.size(), MSG_NOSIGNAL);
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  // A /proc of another PID namespace would name strangers.
  if (fs::read_symlink("/proc/self", error) != std::to_string(::getpid())) return children;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = parse_integer(entry->path().filename().native());
    if (!pid) continue;
    const std::string stat = read_if_readable(entry->path() / "stat").value_or("");
    // "pid (name) state parent ...", where the name may hold anything.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (const auto parent = fields.size() > 2 ? parse_integer(fields[2]) : std::nullopt) {
      children.emplace(static_cast<pid_t>(*parent), static_cast<pid_t>(*pid));
    }
  }
  return children;
}

void signal_descendants(int signal) {
  auto children = children_by_parent();
  std::vector<pid_t> parents{::getpid()};
  while (!parents.empty()) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      ::kill(child->second, signal);
      parents.push_back(child->second);
    }
    children.erase(first, last);
  }
}

[[noreturn]] void become(char** arguments, pid_t keeper) {
  sigset_t none;
  sigemptyset(&none);
  // In a group of its own, so that a `kill 0` in a script spares the keeper.
  if (::setpgid(0, 0) == 0 && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == keeper &&
      ::pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0) {
    ::execvp(arguments[0], arguments);
  }
  tell(not_started, errno);
  ::_exit(1);
}

class Family {
 public:
  explicit Family(pid_t program) : program_(program) {}

  /// False once no descendant is left. Orphans come to a subreaper, so this covers those that left the session.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (child != program_) continue;
      program_ended_ = true;
      tell(ended, status);
    }
    return child == 0;
  }

  /// Returns when the program has ended or gpuvet has let go. After a SIGTERM, the others get their time too.
  void watch(int child_signals) {
    bool terminating = false;
    while (reap() && (terminating || !program_ended_)) {
      std::array<pollfd, 2> watched{{{lifeline_descriptor, POLLIN, 0}, {child_signals, POLLIN, 0}}};
      if (::poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) return;
      signalfd_siginfo ignored{};
      if (watched[1].revents != 0 && ::read(child_signals, &ignored, sizeof ignored) < 0) return;
      if (watched[0].revents == 0) continue;
      char order = 0;
      if (::read(lifeline_descriptor, &order, 1) != 1 || order != terminate) return;
      terminating = true;
      signal_descendants(SIGTERM);
    }
  }

  /// Repeats, since a process may fork while it is being looked for, and slows down for one stuck in the driver.
  void kill_all() {
    using std::chrono::milliseconds;
    if (!program_ended_) ::kill(-program_, SIGKILL);
    for (milliseconds pause{1}; reap(); pause = std::min(pause + pause / 4 + milliseconds{1}, milliseconds{2000})) {
      signal_descendants(SIGKILL);
      std::this_thread::sleep_for(pause);
    }
  }

 private:
  pid_t program_;
  bool program_ended_ = false;
};

int keep(char** arguments) {
  // Only the lifeline gives orders. The name spares the keeper from a `pkill -9 gpuvet`.
  sigset_t all;
  sigset_t child_ended;
  sigfillset(&all);
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  const int child_signals = ::signalfd(-1, &child_ended, SFD_CLOEXEC);
  const bool set_up = child_signals >= 0 && ::pthread_sigmask(SIG_SETMASK, &all, nullptr) == 0 &&
                      ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && ::prctl(PR_SET_NAME, "keeper") == 0;
  const pid_t self = ::getpid();
  const pid_t program = set_up ? ::fork() : -1;
  if (program < 0) {
    tell(not_started, errno);
    return 1;
  }
  if (program == 0) become(arguments, self);
  ::setpgid(program, program);  // Whichever of the two comes first does it.
  for (int descriptor = 0; descriptor < lifeline_descriptor; ++descriptor) {
    if (descriptor != child_signals) ::close(descriptor);
  }
  tell(started, program);

  Family family(program);
  family.watch(child_signals);
  family.kill_all();
  return 0;
}

}  // namespace
}  // namespace gpuvet::launch::keeper

int main(int argc, char** argv) {
  namespace keeper = gpuvet::launch::keeper;
  if (argc < 2 || ::fcntl(keeper::lifeline_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("gpuvet-keeper is started by gpuvet, and is of no use alone\n", stderr);
    return 2;
  }
  return keeper::keep(argv + 1);
}
