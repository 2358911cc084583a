#include "workers/tools/tool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "base/search_path.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "machine/numa.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::tools {
namespace {

constexpr std::size_t max_output_bytes = 16 * mib;
constexpr std::size_t kept_error_bytes = 16 * kib;
constexpr std::chrono::milliseconds poll_interval{10};
/// Enough to empty a pipe, without following a program that never stops writing.
constexpr int reads_at_once = 256;

void log(const std::string& label, std::string_view line) {
  write_all(STDOUT_FILENO, label.empty() ? fmt::format("{}\n", line) : fmt::format("[{}] {}\n", label, line),
            "the job's log");
}

/// Programs tend to name the cause first, and then how they give up.
std::string last_words(const std::string& text) {
  constexpr std::ptrdiff_t most_lines = 3;
  std::vector<std::string> lines;
  for (const std::string& line : split(text, '\n')) {
    if (line.find_first_not_of(" \t\r-*") != std::string::npos) lines.emplace_back(trim(line));
  }
  lines.erase(lines.begin(), lines.end() - std::min(most_lines, std::ssize(lines)));
  return printable(join(lines, " / "));
}

}  // namespace

fs::path find_tool(const sdk::Job& job, const std::string& name, std::string_view source) {
  const auto given = job.find<std::string>("bin_dir");
  if (const auto program = given ? find_in_folders(name, {*given}) : find_wrapped_program(name)) return *program;
  throw sdk::JobError(
      return_code::binary_missing,
      given
          ? fmt::format("there is no program {} in bin_dir, {}", name, printable(*given))
          : fmt::format("{} is not in $SB_MICRO_PATH/bin or on PATH; {}, or give its folder as bin_dir", name, source));
}

sdk::JobError unreadable(std::string_view program, const UnknownOutput& error) {
  return {return_code::unparsable_output, fmt::format("the output of {} cannot be read, as {}", program, error.what())};
}

bool Outcome::says(std::string_view text) const {
  return errors.find(text) != std::string::npos || output.find(text) != std::string::npos;
}

void Outcome::require_success(int return_code) const {
  if (!failure.empty()) throw sdk::JobError(timed_out ? return_code::timeout : return_code, failure);
}

Tool::Tool(Invocation invocation) : invocation_(std::move(invocation)) {
  std::string line = "$";
  for (const std::string& argument : invocation_.arguments) line += ' ' + shell_quote(argument);
  log(invocation_.label, line);

  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!nothing.is_open()) throw_errno("cannot open /dev/null");
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  output_.pipe = std::move(output.read);
  errors_.pipe = std::move(errors.read);
  // A child keeps the binding of the thread that starts it.
  std::optional<machine::NumaBinding> binding;
  if (invocation_.numa_node) binding.emplace(*invocation_.numa_node);
  // A decimal comma would change what it prints.
  invocation_.environment.emplace("LC_ALL", "C");
  try {
    child_ = spawn({.arguments = invocation_.arguments,
                    .environment = invocation_.environment,
                    .descriptors = {{STDIN_FILENO, invocation_.input.value_or(nothing.get())},
                                    {STDOUT_FILENO, output.write.get()},
                                    {STDERR_FILENO, errors.write.get()}},
                    .own_session = true,
                    .withheld = invocation_.withheld});
  } catch (const std::system_error& error) {
    throw sdk::JobError(return_code::tool_failed, error.what());
  }
}

Tool::~Tool() {
  if (child_ == 0) return;
  ::kill(-child_, SIGKILL);
  ::waitpid(child_, nullptr, WNOHANG);
}

/// Leaves the child unreaped, so that its number, which is also its group's, is not given to another process.
bool Tool::has_exited() const {
  siginfo_t info{};
  if (::waitid(P_PID, static_cast<id_t>(child_), &info, WEXITED | WNOWAIT | WNOHANG) != 0) {
    throw_errno("cannot wait for " + invocation_.arguments.front());
  }
  return info.si_pid != 0;
}

void Tool::take(const Stream& stream, const std::string& line) {
  log(invocation_.label, line);
  if (&stream == &errors_) {
    outcome_.errors += line + '\n';
    outcome_.errors.erase(0, std::max(outcome_.errors.size(), kept_error_bytes) - kept_error_bytes);
  } else if (invocation_.on_line) {
    invocation_.on_line(line);
  } else if (outcome_.output.size() < max_output_bytes) {
    outcome_.output += line + '\n';
  } else {
    overflowed_ = true;
  }
}

bool Tool::read(Stream& stream) {
  pollfd watched{.fd = stream.pipe.get(), .events = POLLIN, .revents = 0};
  for (int reads = 0; reads < reads_at_once && stream.pipe.is_open() && ::poll(&watched, 1, 0) > 0; ++reads) {
    if (stream.reader.fill(stream.pipe.get()) == LineReader::State::ended) stream.pipe.close();
    while (const auto line = stream.reader.next()) take(stream, *line);
  }
  return stream.pipe.is_open();
}

bool Tool::advance() {
  if (child_ == 0) return false;
  read(output_);
  read(errors_);
  const bool runs = !has_exited();
  outcome_.timed_out = runs && invocation_.timeout && since(start_) > *invocation_.timeout;
  if (!runs || outcome_.timed_out) finish();
  return child_ != 0;
}

const Outcome& Tool::finish() {
  if (child_ == 0) return outcome_;
  ::kill(-child_, SIGKILL);
  // A process that is stuck in a driver does not die, and one that left the group may keep the pipes open.
  for (const auto deadline = after(Seconds(1)); Clock::now() < deadline; std::this_thread::sleep_for(poll_interval)) {
    const bool has_more_output = read(output_);
    if (!read(errors_) && !has_more_output && has_exited()) break;
  }
  const std::optional<int> status = has_exited() ? std::optional(wait_for(child_)) : std::nullopt;
  child_ = 0;
  if (status && WIFEXITED(*status)) outcome_.exit_status = WEXITSTATUS(*status);

  std::string ending;
  if (outcome_.timed_out) {
    ending = fmt::format("did not finish within {:g} s", invocation_.timeout.value_or(Seconds(0)).count());
  } else if (status != 0) {
    ending = status ? describe_wait_status(*status) : "could not be ended";
  } else if (overflowed_) {
    ending = fmt::format("printed more than {} MiB", max_output_bytes / mib);
  }
  if (ending.empty()) return outcome_;
  const std::string words = last_words(trim(outcome_.errors).empty() ? outcome_.output : outcome_.errors);
  outcome_.failure = fmt::format("{} {}{}{}", fs::path(invocation_.arguments.front()).filename().string(), ending,
                                 words.empty() ? "" : ": ", words);
  return outcome_;
}

void wait_until(sdk::Job& job, const std::function<bool()>& is_done) {
  for (job.checkpoint(); !is_done(); job.checkpoint()) std::this_thread::sleep_for(poll_interval);
}

Outcome run_tool(sdk::Job& job, Invocation invocation) {
  Tool tool(std::move(invocation));
  wait_until(job, [&] { return !tool.advance(); });
  return tool.finish();
}

std::optional<std::string> listed_for_rank(const char* variable) {
  const std::string list = environment_variable(variable).value_or("");
  const auto rank = parse_integer(environment_variable("PROC_RANK").value_or(""));
  if (list.empty() || !rank) return std::nullopt;
  const std::vector<std::string> entries = split(list, ',');
  if (*rank < 0 || *rank >= std::ssize(entries)) {
    throw InputError(fmt::format("{}={} has no entry for rank {}", variable, printable(list), *rank));
  }
  return std::string(trim(entries[static_cast<std::size_t>(*rank)]));
}

std::optional<int> listed_numa_node() {
  constexpr int most_nodes = 4096;
  const auto entry = listed_for_rank("NUMA_NODES");
  if (!entry) return std::nullopt;
  const std::int64_t node = parse_integer(*entry).value_or(-1);
  if (node < 0 || node >= most_nodes) {
    throw InputError(fmt::format("'{}' in NUMA_NODES is not a NUMA node's number", printable(*entry)));
  }
  return static_cast<int>(node);
}

std::vector<std::string> words_of(std::string_view line) {
  std::string spaced(trim(line));
  std::ranges::replace(spaced, '\t', ' ');
  std::vector<std::string> words = split(spaced, ' ');
  std::erase(words, "");
  return words;
}

}  // namespace gpuvet::tools
