#include "workers/ranks/meeting.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <list>
#include <system_error>
#include <thread>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/ranks/sockets.hpp"
#include "workers/sdk/job.hpp"

// A rank says who it is. Rank 0 answers "refused", or "seated" and later either "members" or "absent".

namespace gpuvet::ranks {
namespace {

/// For a connection to open, and for the first word on it.
constexpr Seconds patience{5};

std::string own_node() {
  const std::string name = environment_variable("GPUVET_NODE_NAME").value_or("");
  return name.empty() ? host_name() : name;
}

std::string text_in(const Json& message, const char* key) {
  const Json value = message.value(key, Json());
  return value.is_string() ? value.get<std::string>() : "";
}

/// Rank 0 holds a connection to every rank, and the usual limit is 1024 descriptors.
void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

class Meeting {
 public:
  Meeting(const Membership& membership, const std::function<void()>& checkpoint)
      : membership_(membership), checkpoint_(checkpoint), point_(read_meeting_point(membership)) {
    // torchrun's own store has the port itself.
    if (point_.is_served) ++point_.port;
  }

  Company lead() {
    allow_many_descriptors();
    const Descriptor listener = listen();
    const auto size = static_cast<std::size_t>(membership_.size);
    company_ = {.members = std::vector<Member>(size), .lines = std::vector<Line>(size)};
    for (auto absent = absentees(); !absent.empty(); absent = absentees()) {
      checkpoint_();
      if (Clock::now() > deadline_) {
        const std::string who = fmt::format("rank{} {} of {}", absent.size() > 1 ? "s" : "",
                                            printable(join(absent, ", "), 200), membership_.size);
        for (Line& line : company_.lines) line.send({{"absent", who}});
        give_up_on(who);
      }
      receive_callers(listener);
    }
    announce();
    return std::move(company_);
  }

  Company attend() {
    std::string cause;
    while (Clock::now() < deadline_) {
      checkpoint_();
      try {
        Line line(connect_to(resolve(point_.host, point_.port), {std::min(patience, timeout_), checkpoint_}));
        cause = ask_for_seat(line);
        if (!company_.members.empty()) {
          company_.lines.push_back(std::move(line));
          return std::move(company_);
        }
      } catch (const std::system_error& error) {
        cause = error.code().message();
      } catch (const Json::exception&) {
        cause = "what listens there is not a rank";
      }
      // Rank 0 is not there yet, or is still at the job before.
      std::this_thread::sleep_for(glance);
    }
    give_up_on("rank 0", cause);
  }

 private:
  struct Caller {
    Line line;
    Clock::time_point deadline = after(patience);
  };

  std::string place() const { return fmt::format("{}:{}", printable(point_.host), point_.port); }

  [[noreturn]] void give_up_on(const std::string& who, const std::string& cause = {}) const {
    throw sdk::JobError(return_code::distributed_init,
                        fmt::format("waited for {} at {} for {:g} s{}; see why in the other ranks' logs, check that a "
                                    "firewall lets the port through, or raise GPUVET_JOIN_TIMEOUT",
                                    who, place(), timeout_.count(), cause.empty() ? "" : " (" + cause + ")"),
                        {.kind = Situation::Kind::waited});
  }

  Descriptor listen() const {
    try {
      // A host's own name often resolves to loopback, so only the text can say that the ranks are all here.
      return names_loopback(point_.host) ? listen_at(resolve(point_.host, point_.port).front())
                                         : listen_everywhere(point_.port);
    } catch (const std::system_error& error) {
      throw sdk::JobError(return_code::distributed_init,
                          fmt::format("rank 0 cannot listen at {}: {}; set MASTER_PORT to a free port", place(),
                                      error.code().message()));
    }
  }

  std::vector<std::string> absentees() const {
    std::vector<std::string> absent;
    for (std::size_t rank = 1; rank < company_.lines.size(); ++rank) {
      if (!company_.lines[rank].is_open()) absent.push_back(std::to_string(rank));
    }
    return absent;
  }

  void receive_callers(const Descriptor& listener) {
    std::vector<pollfd> watched;
    watched.reserve(company_.lines.size() + callers_.size() + 1);
    for (const Line& line : company_.lines) watched.push_back(line.watched());
    for (const Caller& caller : callers_) watched.push_back(caller.line.watched());
    watched.push_back({.fd = listener.get(), .events = POLLIN, .revents = 0});
    ::poll(watched.data(), watched.size(), glance.count());
    // One that has its seat says nothing more, so this only frees the seats of those that left.
    for (std::size_t rank = 1; rank < company_.lines.size(); ++rank) {
      if (watched[rank].revents != 0) company_.lines[rank].receive();
    }
    for (Descriptor socket = accept_from(listener); socket.is_open(); socket = accept_from(listener)) {
      callers_.push_back({.line = Line(std::move(socket))});
    }
    for (auto caller = callers_.begin(); caller != callers_.end();) {
      const auto greeting = caller->line.receive();
      const bool is_done = greeting || !caller->line.is_open() || Clock::now() > caller->deadline;
      if (greeting) seat(*greeting, std::move(caller->line));
      caller = is_done ? callers_.erase(caller) : std::next(caller);
    }
  }

  void seat(const Json& greeting, Line line) {
    const Json number = greeting.value("rank", Json());
    const std::size_t rank = number.is_number_unsigned() ? number.get<std::size_t>() : 0;
    if (text_in(greeting, "purpose") != membership_.purpose || greeting.value("size", Json()) != membership_.size ||
        rank == 0 || rank >= company_.lines.size()) {
      line.send({{"refused", "the rank 0 there has another benchmark, other parameters or another number of ranks"}});
    } else if (company_.lines[rank].is_open()) {
      line.send({{"refused", fmt::format("the rank 0 there already has a rank {}", rank)}});
    } else {
      line.send({{"seated", Seconds(deadline_ - Clock::now()).count()}});
      company_.members[rank] = {.node = text_in(greeting, "node"), .address = text_in(greeting, "address")};
      company_.lines[rank] = std::move(line);
      if (names_loopback(dialled_)) dialled_ = text_in(greeting, "dialled");
    }
  }

  void announce() {
    company_.members.front() = {.node = own_node(), .address = dialled_};
    Json members = Json::array();
    for (Member& member : company_.members) {
      // One that shares rank 0's node may have come by loopback, which is of no use to the others.
      if (names_loopback(member.address)) member.address = dialled_;
      members.push_back(Json::array({member.node, member.address}));
    }
    const std::string text = dump_json({{"members", members}});
    for (Line& line : company_.lines) line.send_text(text);
  }

  /// Fills in the members, or says why not.
  std::string ask_for_seat(Line& line) {
    line.send({{"purpose", membership_.purpose},
               {"size", membership_.size},
               {"rank", membership_.rank},
               {"node", own_node()},
               {"address", own_address(line.socket()).host()},
               {"dialled", peer_address(line.socket()).host()}});
    for (auto deadline = after(std::min(patience, timeout_)); line.is_open() && Clock::now() < deadline;) {
      checkpoint_();
      const auto answer = line.receive();
      if (!answer) {
        if (line.is_open()) await(line.socket(), POLLIN, glance);
        continue;
      }
      if (answer->contains("refused")) return printable(text_in(*answer, "refused"));
      if (answer->contains("absent")) give_up_on(printable(text_in(*answer, "absent")));
      // Only rank 0 knows who is missing, so it is given until its own deadline.
      if (answer->contains("seated")) deadline = after(Seconds(answer->at("seated").get<double>()) + patience);
      if (answer->contains("members")) {
        std::vector<Member> members;
        for (const Json& member : answer->at("members")) members.push_back({member.at(0), member.at(1)});
        if (std::ssize(members) == membership_.size) company_.members = std::move(members);
        break;
      }
    }
    return "what listens there does not answer";
  }

  const Membership& membership_;
  const std::function<void()>& checkpoint_;
  MeetingPoint point_;
  Seconds timeout_ = join_timeout();
  Clock::time_point deadline_ = after(timeout_);
  Company company_;
  std::list<Caller> callers_;
  /// Rank 0's address, as the others know it.
  std::string dialled_ = "127.0.0.1";
};

}  // namespace

Company meet(const Membership& membership, const std::function<void()>& checkpoint) {
  if (membership.size == 1) {
    return {.members = {{.node = own_node(), .address = "127.0.0.1"}}, .lines = std::vector<Line>(1)};
  }
  Meeting meeting(membership, checkpoint);
  return membership.rank == 0 ? meeting.lead() : meeting.attend();
}

}  // namespace gpuvet::ranks
