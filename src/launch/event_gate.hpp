#pragma once

#include <cstddef>
#include <string_view>

#include "base/units.hpp"
#include "protocol/events.hpp"

namespace gpuvet::launch {

/// Holds one worker's lines to the protocol.
class EventGate {
 public:
  /// `age` is the time since the launch. Throws InputError that says how the line breaks the protocol.
  Event admit(std::string_view line, Seconds age);

  bool has_greeted() const { return greeted_; }
  bool has_ended() const { return ended_; }

 private:
  bool greeted_ = false;
  bool ended_ = false;
  std::size_t spent_bytes_ = 0;
};

}  // namespace gpuvet::launch
