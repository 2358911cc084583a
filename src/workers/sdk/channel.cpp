#include "workers/sdk/channel.hpp"

#include <poll.h>

#include "base/error.hpp"

namespace gpuvet::sdk {
namespace {

constexpr int forever = -1;

}  // namespace

Request Channel::read_request() {
  const auto document = parse_json(next_line(forever).value_or(""));
  if (!document) throw InputError("the first line of standard input must be a request in JSON");
  return request_from_json(*document);
}

void Channel::send(const Event& event) const { write_all(events_, to_line(event), "an event"); }

void Channel::wait_for_go() {
  while (!go_ && !cancelled_) {
    const auto line = next_line(forever);
    if (!line) return;
    obey(*line);
  }
}

bool Channel::cancelled() {
  while (const auto line = next_line(0)) obey(*line);
  return cancelled_;
}

std::optional<std::string> Channel::next_line(int timeout_ms) {
  while (true) {
    if (auto line = reader_.next()) return line;
    if (input_ended_) return std::nullopt;
    pollfd input{.fd = commands_, .events = POLLIN, .revents = 0};
    if (::poll(&input, 1, timeout_ms) > 0) {
      input_ended_ = reader_.fill(commands_) == LineReader::State::ended;
    } else if (timeout_ms != forever) {
      return std::nullopt;
    }
  }
}

void Channel::obey(const std::string& line) {
  const auto object = parse_json(line);
  if (!object || !object->contains("command")) return;
  go_ = go_ || object->at("command") == "go";
  cancelled_ = cancelled_ || object->at("command") == "cancel";
}

}  // namespace gpuvet::sdk
