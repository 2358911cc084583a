#include "launch/mpirun.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/text.hpp"
#include "launch/mpirun_command.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::launch {
namespace {

/// It takes about a second.
constexpr Seconds time_to_start{60};
constexpr Seconds time_to_clean_up{2};
constexpr Seconds time_between_polls{0.1};
constexpr std::size_t kept_output_bytes = 4 * kib;
constexpr std::size_t longest_line_bytes = mib;

/// Open MPI frames its messages in lines of dashes.
std::string gist_of(const std::string& output) {
  std::vector<std::string> lines;
  for (const std::string& line : split(output, '\n')) {
    if (line.find_first_not_of("- \t\r") != std::string::npos) lines.emplace_back(trim(line));
  }
  return lines.empty() ? "" : "; it said: " + printable(join(lines, " "));
}

Closed not_started(int code, std::string message) {
  return {.ending = Ending::not_started, .return_code = code, .message = std::move(message)};
}

}  // namespace

Mpirun::Mpirun(const PlannedJob& first, Teamwork& teamwork) : first_(first), teamwork_(teamwork) {}

void Mpirun::offer(int rank, const Command& command) {
  offers_.try_emplace(rank, teamwork_.meeting.name + std::to_string(rank), command);
}

void Mpirun::start(const machine::Inventory& inventory) {
  if (is_first_node()) run(mpirun_command(teamwork_.meeting, first_, inventory));
}

void Mpirun::run(Command command) {
  started_at_ = Clock::now();
  try {
    process_.emplace(std::move(command));
  } catch (const std::system_error& error) {
    failure_ = not_started(return_code::distributed_init, error.what());
  }
}

void Mpirun::add_watched(std::vector<pollfd>& watched) const {
  for (const auto& [rank, offer] : offers_) watched.push_back({offer.descriptor(), POLLIN, 0});
  if (process_) process_->add_watched(watched);
}

std::string Mpirun::advance() {
  if (teamwork_.daemon && !process_ && !offers_.empty())
    run(daemon_command(*std::exchange(teamwork_.daemon, {}), first_));
  if (!process_) {
    if (!offers_.empty() && since(started_at_) > time_to_start) {
      failure_ =
          not_started(return_code::distributed_init, "mpirun on the first node never asked for this one's ranks");
    }
    return {};
  }
  for (auto offer = offers_.begin(); offer != offers_.end();) {
    offer = offer->second.serve() ? offers_.erase(offer) : std::next(offer);
  }
  process_->process().update();
  process_->read_events();  // It writes none, but a pipe that has ended must be closed.
  std::string output = first_.team ? without_requests(process_->read_output()) : process_->read_output();
  if (first_output_.size() < kept_output_bytes) first_output_ += output;
  if (!failure_) failure_ = find_failure();
  return output;
}

std::string Mpirun::without_requests(const std::string& output) {
  std::vector<std::string> lines = split(std::exchange(partial_line_, {}) + output, '\n');
  if (lines.back().size() < longest_line_bytes) {
    partial_line_ = std::move(lines.back());
    lines.pop_back();
  }
  std::string rest;
  for (const std::string& line : lines) {
    if (const auto request = daemon_request(line)) {
      teamwork_.ask_for_daemon(request->first, request->second);
    } else {
      rest += line + '\n';
    }
  }
  return rest;
}

std::optional<Closed> Mpirun::find_failure() {
  const KeptProcess& process = process_->process();
  if (!process.start_error().empty()) {
    return not_started(return_code::binary_missing,
                       fmt::format("its ranks are joined by Open MPI, and mpirun cannot be run: {}; install Open MPI "
                                   "(openmpi-bin on Debian and Ubuntu), or add its folder to PATH",
                                   process.start_error()));
  }
  const std::optional<int> status = process.wait_status();
  if (!status && !process.is_gone()) {
    if (offers_.empty() || since(started_at_) < time_to_start) return std::nullopt;
    return not_started(return_code::distributed_init, fmt::format("mpirun had not started every rank after {:g} s{}",
                                                                  time_to_start.count(), gist_of(first_output_)));
  }
  const std::string ending =
      (is_first_node() ? "mpirun " : "Open MPI's daemon ") + (status ? describe_wait_status(*status) : "was killed");
  if (!offers_.empty()) {
    return not_started(return_code::distributed_init,
                       ending + " before it had started every rank" + gist_of(first_output_));
  }
  // A daemon that goes once its ranks run has lost mpirun, and the first node knows why.
  if (status == 0 || !is_first_node()) return std::nullopt;
  return Closed{
      .ending = Ending::crashed, .return_code = return_code::exception, .message = ending + gist_of(first_output_)};
}

void Mpirun::finish(Clock::time_point deadline, Interrupts& interrupts, Listener& listener) {
  withdraw();
  while (process_ && !process_->process().is_gone() && Clock::now() < deadline) {
    // Until then, its end would be that of the ranks on other nodes.
    if (!first_.team || teamwork_.end || interrupts.signal()) deadline = std::min(deadline, after(time_to_clean_up));
    std::vector<pollfd> watched;
    add_watched(watched);
    interrupts.wait(std::move(watched), std::min(deadline, after(time_between_polls)));
    advance();
    listener.on_tick();
  }
}

}  // namespace gpuvet::launch
