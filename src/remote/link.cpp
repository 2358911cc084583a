#include "remote/link.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "remote/causes.hpp"
#include "remote/container.hpp"
#include "remote/marks.hpp"
#include "remote/script.hpp"

namespace gpuvet::remote {
namespace {

using Kind = results::Absence::Kind;

/// For an agent to stop its workers, or for a node to remove half a copy or a container.
constexpr Seconds time_to_leave{4};
constexpr Seconds time_to_die{1};
/// A program ends a moment after its output does.
constexpr Seconds time_between_link_looks{0.005};
constexpr int most_tries = 10;

/// It grows, and differs between nodes so that those that a server dropped together do not come back together.
Seconds pause_after(int tries, std::size_t node) {
  return Seconds{std::min(0.05 * (1 << tries), 1.0) * (1 + static_cast<double>(node * 7 % 16) / 16)};
}

void watch(const Descriptor& epoll, int descriptor, std::uint32_t events, std::size_t node) {
  epoll_event event{.events = events, .data = {.u64 = node}};
  if (::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) throw_errno("cannot watch a connection");
}

}  // namespace

bool uses_tree_in_place(const network::Host& host, const Access& access) { return host.is_local && !access.container; }

Link::Link(std::size_t node, network::Host host, Launcher& launcher, LinkContext& context)
    : node_(node), host_(std::move(host)), launcher_(launcher), context_(context) {}

Clock::time_point Link::alarm() const {
  if (stage_ == Stage::closed) return never;
  const auto look_at = session_ && session_->output() < 0 ? after(time_between_link_looks) : never;
  return std::min({retry_at_, time_out_at_, terminate_at_, give_up_at_, look_at});
}

void Link::connect() {
  ++tries_;
  retry_at_ = never;
  enter(Stage::connecting);
  try {
    session_ = std::make_unique<Session>(launcher_.shell_on(host_));
    watch(context_.epoll, session_->input(), EPOLLOUT | EPOLLET, node_);
    for (const int descriptor : {session_->output(), session_->errors()}) {
      watch(context_.epoll, descriptor, EPOLLIN, node_);
    }
  } catch (const std::exception& error) {
    finish({Kind::unreachable, error.what()});
    return;
  }
  const Access& access = context_.access;
  unsent_ = node_script(uses_tree_in_place(host_, access) ? "" : context_.deploy_commands, host_, access);
  flush();
}

void Link::proceed() {
  if (stage_ != Stage::lacking || stop_reason_) return;
  enter(Stage::looking);
  unsent_ += '\n';
  flush();
}

void Link::advance() {
  if (session_) {
    for (std::string& line : session_->read_output()) hear(std::move(line), true);
    const auto wait_status = session_->wait_status();
    // After the look at its status, so that the words of one that has ended are all there.
    for (int reads = wait_status ? 2 : 1; reads > 0; --reads) {
      for (std::string& line : session_->read_errors()) hear(std::move(line), false);
    }
    if (wait_status) {
      conclude(*wait_status);
    } else {
      flush();
    }
  }
  if (stage_ != Stage::closed) act_on_clock();
}

void Link::send(std::string_view line) {
  if (stage_ != Stage::open || stop_reason_) return;
  const bool is_waiting = !unsent_.empty();
  unsent_ += line;
  if (!is_waiting) flush();
}

void Link::close() {
  if (stage_ == Stage::closed) return;
  results::Absence reason{Kind::interrupted, "gpuvet closed the connection"};
  if (session_) {
    stop(std::move(reason));
  } else {
    finish(std::move(reason));
  }
}

void Link::enter(Stage stage) {
  stage_ = stage;
  const bool is_awaited = stage != Stage::lacking && stage != Stage::open;
  time_out_at_ = is_awaited ? after(context_.access.timeout) : never;
}

void Link::tell_progress(std::string text) {
  if (text == progress_) return;
  progress_ = text;
  context_.arrivals.push_back({.node = node_, .kind = Arrival::Kind::progress, .text = std::move(text)});
}

void Link::hear(std::string line, bool is_output) {
  if (stage_ == Stage::open && is_output) {
    context_.arrivals.push_back({.node = node_, .text = std::move(line)});
  } else if (line.starts_with(mark::prefix)) {
    const std::string_view rest = std::string_view(line).substr(mark::prefix.size());
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (stage_ != Stage::open && !stop_reason_) obey(word, trim(rest.substr(word.size())));
  } else if (is_output && line.ends_with(agent_greeting)) {
    if (stop_reason_) return;
    enter(Stage::open);
    words_.clear();
    context_.arrivals.push_back(
        {.node = node_, .kind = Arrival::Kind::opened, .text = archive_bytes_sent_ ? "copied" : ""});
  } else {
    words_.add(without_passwords(std::move(line), host_, context_.access));
  }
}

void Link::obey(std::string_view word, std::string_view text) {
  if (word == mark::hello) {
    enter(Stage::looking);
    words_.clear();  // Banners, and what the start-up files printed.
  } else if (word == mark::lacks && stage_ == Stage::looking) {
    folder_id_ = printable(text) + '.';
    enter(Stage::lacking);
    tell_progress("copying gpuvet");
  } else if (word == mark::unpacks && context_.archive) {
    enter(Stage::copying);
    archive_bytes_sent_ = 0;
  } else if (word == mark::starts) {
    enter(Stage::starting);
  } else if (word == mark::password) {
    if (std::exchange(has_given_password_, true)) return stop({Kind::sudo_refused, "sudo did not accept the password"});
    unsent_ += host_.sudo_password + '\n';
  } else if (word == mark::container && context_.access.container) {
    enter(Stage::entering_container);
    words_.clear();  // sudo's lecture.
    unsent_ += describe(*context_.access.container) + '\n';
  } else if (word == mark::busy) {
    enter(stage_);
    tell_progress(printable(text));
  }
}

void Link::flush() {
  if (!unsent_.empty()) unsent_.erase(0, session_->write(unsent_));
  if (!unsent_.empty()) return;
  if (stop_reason_) return session_->end_input();
  unsent_.shrink_to_fit();
  if (stage_ != Stage::copying) return;
  std::array<char, 64 * kib> buffer;
  try {
    while (*archive_bytes_sent_ < context_.archive->size() && session_->input() >= 0) {
      const std::size_t taken = session_->write(context_.archive->read(*archive_bytes_sent_, buffer));
      if (taken == 0) break;
      *archive_bytes_sent_ += taken;
      enter(Stage::copying);
    }
  } catch (const std::runtime_error& error) {
    stop({Kind::deploy_failed, error.what()});
  }
}

void Link::act_on_clock() {
  const auto now = Clock::now();
  if (now >= retry_at_) return connect();
  if (now >= time_out_at_) stop(cause_of_timeout(stage_, words_, context_.access.timeout));
  if (now >= terminate_at_) {
    terminate_at_ = never;
    session_->signal(SIGTERM);
  }
  if (now >= give_up_at_) finish(*stop_reason_);
}

void Link::stop(results::Absence reason) {
  if (stop_reason_) return;
  stop_reason_ = std::move(reason);
  const Seconds grace = stage_ == Stage::connecting ? Seconds{0} : time_to_leave;
  time_out_at_ = never;
  terminate_at_ = after(grace);
  give_up_at_ = after(grace + time_to_die);
  if (stage_ != Stage::open) unsent_.clear();
  if (unsent_.empty()) session_->end_input();
}

void Link::conclude(int wait_status) {
  if (stop_reason_) return finish(*stop_reason_);
  if (stage_ != Stage::connecting) return finish(cause_of_end(stage_, host_, words_, launcher_.ending(wait_status)));
  Refusal refusal = launcher_.refusal(words_, wait_status);
  if (!refusal.is_passing || tries_ == most_tries) return finish(std::move(refusal.absence));
  session_.reset();
  words_.clear();
  time_out_at_ = never;
  retry_at_ = after(pause_after(tries_, node_));
}

void Link::finish(results::Absence absence) {
  session_.reset();
  stage_ = Stage::closed;
  unsent_ = {};
  context_.arrivals.push_back({.node = node_, .kind = Arrival::Kind::closed, .absence = std::move(absence)});
}

}  // namespace gpuvet::remote
