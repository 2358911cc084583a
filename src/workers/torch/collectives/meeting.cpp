#include "workers/torch/collectives/meeting.hpp"

#include <fmt/format.h>

#include <random>
#include <system_error>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/ranks/sockets.hpp"
#include "workers/sdk/job.hpp"
#include "workers/torch/collectives/bounded.hpp"

// torchrun's store outlives our processes and keeps all that they wrote, so every key has a random word in it:
//   rank 0 opens a round     "round" = R
//   rank r signs in          "R/<r>" = T, anew for each round that it sees
//   rank 0, when all have    "T" = the message
//   rank r                   "T/read"

namespace gpuvet::ml {
namespace {

using ranks::Membership;

constexpr std::chrono::milliseconds poll_interval{10};
/// For one try to connect.
constexpr Seconds patience{5};
/// Past the deadline, before a listener counts as silent. A busy machine alone can cost a good part of it.
constexpr Seconds least_grace{2};

std::string random_word() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}", source(), source(), source());
}

std::string first_line(const c10::Error& error) {
  return printable(split(error.what_without_backtrace(), '\n').front());
}

class Meeting {
 public:
  explicit Meeting(Membership membership)
      : membership_(std::move(membership)), point_(read_meeting_point(membership_)) {}

  Seconds timeout() const { return timeout_; }

  [[noreturn]] void fail(const std::string& cause) const {
    throw sdk::JobError(return_code::distributed_init, fmt::format("the ranks could not meet at {}:{}: {}",
                                                                   printable(point_.host), point_.port, cause));
  }

  std::string hold(const std::string& message) const {
    if (membership_.rank != 0) return attend();
    if (point_.is_served) await_listener();
    try {
      lead(*open_store(), message);
    } catch (const c10::Error& error) {
      fail(first_line(error) + "; check MASTER_ADDR, and that MASTER_PORT is free");
    }
    return message;
  }

 private:
  std::unique_ptr<c10d::Store> open_store() const {
    const bool serves = membership_.rank == 0 && !point_.is_served;
    const c10d::TCPStoreOptions options{
        .port = point_.port,
        .isServer = serves,
        .waitWorkers = false,
        .timeout = std::chrono::ceil<std::chrono::milliseconds>(std::min(patience, timeout_))};
    return std::make_unique<c10d::TCPStore>(point_.host, options);
  }

  std::string key(const std::string& name) const { return fmt::format("gpuvet/{}/{}", membership_.purpose, name); }

  bool in_time(const std::function<bool()>& has_happened) const {
    while (!has_happened()) {
      if (Clock::now() > deadline_) return false;
      std::this_thread::sleep_for(poll_interval);
    }
    return true;
  }

  /// LibTorch would wait too, but in random, growing pauses that overrun the deadline, and without giving the cause.
  void await_listener() const {
    for (;; std::this_thread::sleep_for(ranks::glance)) {
      try {
        ranks::connect_to(ranks::resolve(point_.host, point_.port), {std::min(patience, timeout_), [] {}});
        return;
      } catch (const std::system_error& error) {
        if (Clock::now() > deadline_)
          fail(late(point_.is_served ? "torchrun's store" : "rank 0", error.code().message()));
      }
    }
  }

  /// `keys` are those of ranks 1 and up.
  void await_ranks(c10d::Store& store, const std::vector<std::string>& keys) const {
    if (in_time([&] { return store.check(keys); })) return;
    std::vector<std::string> missing;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (!store.check({keys[index]})) missing.push_back(std::to_string(index + 1));
    }
    if (missing.empty()) return;
    fail(late(fmt::format("rank{} {} of {}", missing.size() > 1 ? "s" : "", printable(join(missing, ", ")),
                          membership_.size)));
  }

  std::string late(const std::string& who, const std::string& cause = {}) const {
    return fmt::format(
        "{} did not come within {:g} s{}; see why in the other ranks' logs, or raise GPUVET_JOIN_TIMEOUT", who,
        timeout_.count(), cause.empty() ? "" : " (" + cause + ")");
  }

  void lead(c10d::Store& store, const std::string& message) const {
    const std::string round = random_word();
    store.set(key("round"), round);
    std::vector<std::string> seats;
    for (int rank = 1; rank < membership_.size; ++rank) seats.push_back(seat(round, rank));
    await_ranks(store, seats);
    std::vector<std::string> receipts;
    for (const std::string& taken : seats) {
      const std::string ticket = store.get_to_str(taken);
      store.set(key(ticket), message);
      receipts.push_back(key(ticket + "/read"));
    }
    // The store may be ours, and then goes with this call.
    await_ranks(store, receipts);
  }

  std::string seat(const std::string& round, int rank) const {
    return key(fmt::format("{}/{}of{}", round, rank, membership_.size));
  }

  std::optional<std::string> listen(c10d::Store& store) const {
    const std::string ticket = random_word();
    std::string signed_round;
    const bool was_answered = in_time([&] {
      if (store.check({key(ticket)})) return true;
      if (!store.check({key("round")})) return false;
      const std::string round = store.get_to_str(key("round"));
      if (std::exchange(signed_round, round) != round) store.set(seat(round, membership_.rank), ticket);
      return false;
    });
    if (!was_answered) return std::nullopt;
    std::string message = store.get_to_str(key(ticket));
    store.set(key(ticket + "/read"), std::string("yes"));
    return message;
  }

  std::string attend() const {
    std::optional<std::string> message;
    bool was_reached = false;
    in_time([&] {
      await_listener();
      try {
        const auto store = open_store();
        was_reached = true;
        message = listen(*store);
        return true;
      } catch (const c10::Error&) {
        // This was rank 0's store of the meeting before, which has now closed.
        return false;
      }
    });
    if (!message) fail(late(was_reached ? "some rank" : "rank 0"));
    return *message;
  }

  Membership membership_;
  ranks::MeetingPoint point_;
  Seconds timeout_ = ranks::join_timeout();
  Clock::time_point deadline_ = after(timeout_);
};

}  // namespace

std::string meet(const Membership& membership, const std::string& message) {
  const Meeting meeting(membership);
  const auto heard = std::make_shared<std::string>();
  // LibTorch waits without end on a port that accepts and then says nothing.
  const Seconds limit = meeting.timeout() + std::max(least_grace, 4 * std::min(patience, meeting.timeout()));
  if (!ends_within(limit, [meeting, message, heard] { *heard = meeting.hold(message); })) {
    meeting.fail("what listens there does not answer; check MASTER_ADDR and MASTER_PORT");
  }
  return *heard;
}

}  // namespace gpuvet::ml
