#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "protocol/events.hpp"
#include "protocol/request.hpp"

namespace gpuvet::sdk {

/// A worker's end of the protocol: commands in, events out. The descriptors are borrowed.
class Channel {
 public:
  Channel(int commands, int events) : commands_(commands), events_(events) {}

  /// Throws InputError.
  Request read_request();
  void send(const Event& event) const;
  /// Returns at `go`, at `cancel` or when the input ends.
  void wait_for_go();
  /// Does not block.
  bool cancelled();

 private:
  std::optional<std::string> next_line(int timeout_ms);
  void obey(const std::string& line);

  int commands_;
  int events_;
  LineReader reader_{max_event_bytes};
  bool input_ended_ = false;
  bool go_ = false;
  bool cancelled_ = false;
};

}  // namespace gpuvet::sdk
