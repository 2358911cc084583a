// gpuvet-sampler run INTERVAL WINDOW: prints a sample of the machine every INTERVAL seconds, until its input ends.
// gpuvet-sampler costs INTERVAL: prints what each query costs on this machine.
// It is a program of its own because a driver call can hang for good.

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "monitor/sampler/costs.hpp"
#include "monitor/sampler/sampler.hpp"

namespace gpuvet::monitor {
namespace {

/// None if it is `until` first. The end of the input counts as order::last.
std::optional<char> await_order(Clock::time_point until) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  while (Clock::now() < until) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(std::min(Seconds(until - Clock::now()), Seconds(60)));
    const int ready = ::poll(&input, 1, std::max(static_cast<int>(left.count()), 0));
    if (ready < 0 && errno != EINTR) throw_errno("cannot wait");
    if (ready > 0) break;
  }
  if (input.revents == 0 && ::poll(&input, 1, 0) <= 0) return std::nullopt;
  // Orders that have piled up need only one sample.
  std::array<char, 256> orders{};
  const ssize_t count = ::read(STDIN_FILENO, orders.data(), orders.size());
  return count > 0 ? orders.at(static_cast<std::size_t>(count) - 1) : order::last;
}

void sample_until_told(Sampler& sampler, Seconds interval) {
  const auto step = std::chrono::duration_cast<Clock::duration>(interval);
  std::optional<char> given;
  for (auto next = Clock::now();; given = await_order(next)) {
    const Sample sample = sampler.take(given.has_value(), given == order::last);
    write_all(STDOUT_FILENO, to_line(sample), "standard output");
    if (sample.is_last) break;
    // Times that have been missed are left out, and not made up for in a rush.
    const auto now = Clock::now();
    if (next <= now) next += step * (1 + (now - next) / step);
  }
  await_order(Clock::time_point::max());  // To gpuvet, a sampler that ends by itself has crashed.
}

/// It ends without destructors, which would wait for threads that may be stuck in the driver.
[[noreturn]] void run(Seconds interval, Seconds window) {
  Sampler sampler(interval, std::max(window, interval));
  try {
    sample_until_told(sampler, interval);
  } catch (const std::exception&) {
    std::_Exit(static_cast<int>(ExitCode::incomplete));
  }
  std::_Exit(static_cast<int>(ExitCode::ok));
}

}  // namespace
}  // namespace gpuvet::monitor

int main(int argc, char** argv) {
  using namespace gpuvet;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const Seconds interval(words.size() > 1 ? parse_number(words[1]).value_or(0) : 0);
  const bool is_sane = interval >= std::chrono::milliseconds(1);
  try {
    if (is_sane && words.size() == 3 && words[0] == "run") {
      monitor::run(interval, Seconds(parse_number(words[2]).value_or(0)));
    }
    if (is_sane && words.size() == 2 && words[0] == "costs") {
      write_all(STDOUT_FILENO, monitor::cost_table(interval), "standard output");
      return static_cast<int>(ExitCode::ok);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-sampler: %s\n", error.what());
    return static_cast<int>(ExitCode::incomplete);
  }
  std::fputs("Usage: gpuvet-sampler costs INTERVAL_SECONDS\n", stderr);
  return static_cast<int>(ExitCode::bad_input);
}
