#include "workers/host/program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "base/process.hpp"

namespace gpuvet::host {
namespace {

/// dash redirects only to descriptors of one digit, and milabench's programs assume this one.
constexpr int data_descriptor = 3;
constexpr std::size_t max_line_bytes = mib;
constexpr std::chrono::milliseconds poll_interval{20};
constexpr Seconds termination_grace{0.3};

/// Leaves the child unreaped, so that its number, which is also its group's, is not given to another process.
Clock::time_point await_exit(pid_t child) {
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) throw_errno("cannot wait for the command");
  }
  return Clock::now();
}

}  // namespace

Program::Program(const std::string& shell_line, std::uint64_t seed, LineHandler on_line)
    : on_line_(std::move(on_line)), reader_(max_line_bytes), hidden_(max_line_bytes) {
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!nothing.is_open()) throw_errno("cannot open /dev/null");
  Pipe pipe = make_pipe();
  data_ = std::move(pipe.read);
  Pipe output = make_pipe();
  output_ = std::move(output.read);
  shell_ = spawn({.arguments = {"/bin/sh", "-c", "--", shell_line},
                  .environment = {{"DATA_FD", std::to_string(data_descriptor)}, {"GPUVET_SEED", std::to_string(seed)}},
                  .descriptors = {{STDIN_FILENO, nothing.get()},
                                  {STDOUT_FILENO, output.write.get()},
                                  {data_descriptor, pipe.write.get()}},
                  .own_session = true});
  exit_ = std::async(std::launch::async, await_exit, shell_);
}

Program::~Program() {
  if (shell_ == 0) return;
  ::kill(-shell_, SIGKILL);
  if (exit_.valid()) exit_.wait();
  ::waitpid(shell_, nullptr, WNOHANG);
}

bool Program::exited() const { return exit_.wait_for(Seconds(0)) == std::future_status::ready; }

bool Program::ended() const {
  // A process in the background may keep the output open, and is not waited for.
  pollfd output{.fd = output_.get(), .events = POLLIN, .revents = 0};
  return exited() && !data_.is_open() && ::poll(&output, 1, 0) == 0;
}

void Program::read() {
  if (!data_.is_open() && !output_.is_open()) {
    exit_.wait_for(poll_interval);
    return;
  }
  std::array<pollfd, 2> pipes{{{data_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
  const int ready = ::poll(pipes.data(), pipes.size(), static_cast<int>(poll_interval.count()));
  if (ready < 0 && errno != EINTR) throw_errno("cannot wait for the command's records");
  if (pipes[1].revents != 0) read_output();
  if (pipes[0].revents == 0) return;
  if (reader_.fill(data_.get()) == LineReader::State::ended) data_.close();
  while (const auto line = reader_.next()) on_line_(*line);
}

void Program::read_output() {
  std::array<char, 64 * kib> bytes{};
  const ssize_t count = ::read(output_.get(), bytes.data(), bytes.size());
  if (count < 0 && errno != EINTR) throw_errno("cannot read the command's output");
  if (count == 0) output_.close();
  if (count > 0) hand_on(hidden_.add({bytes.data(), static_cast<std::size_t>(count)}));
}

void Program::hand_on(const HiddenRecords::Parts& parts) const {
  write_all(STDOUT_FILENO, parts.output, "the command's output");
  for (const std::string& line : parts.lines) on_line_(line);
}

void Program::read_to_end(Seconds patience) {
  for (const auto deadline = after(patience); !ended() && Clock::now() < deadline;) read();
}

Program::Outcome Program::finish() {
  // Signalling fails only if nothing is left to end.
  ::kill(-shell_, SIGTERM);
  read_to_end(termination_grace);
  ::kill(-shell_, SIGKILL);
  // Only once the pipe has closed can a last line with no newline be read.
  read_to_end(5 * poll_interval);
  hand_on(hidden_.finish());
  const Seconds wall_time = exit_.get() - start_;
  return {.wait_status = wait_for(std::exchange(shell_, 0)), .wall_time = wall_time};
}

}  // namespace gpuvet::host
