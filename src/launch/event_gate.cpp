#include "launch/event_gate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace gpuvet::launch {
namespace {

// A runaway worker must not fill the disk or our memory. The allowance grows with time so that a soak test of days
// stays within it, and a short line is charged for the work that it causes.
constexpr double allowance_bytes = 128 * mib;
constexpr double allowance_bytes_a_second = 64 * kib;
constexpr std::size_t least_charge_bytes = kib;

}  // namespace

Event EventGate::admit(std::string_view line, Seconds age) {
  if (line.size() >= max_event_bytes) throw InputError(fmt::format("a line of {} MiB or more", max_event_bytes / mib));
  spent_bytes_ += std::max(line.size(), least_charge_bytes);
  if (static_cast<double>(spent_bytes_) > allowance_bytes + allowance_bytes_a_second * age.count()) {
    throw InputError("a flood of events");
  }
  Event event = parse_event(line);
  if (ended_) throw InputError("an event after its `end`");
  if (std::holds_alternative<Launched>(event) || std::holds_alternative<Closed>(event)) {
    throw InputError("an event that only gpuvet may write");
  }
  const auto* hello = std::get_if<Hello>(&event);
  if (hello == nullptr && !greeted_) throw InputError("a first event that is not `hello`");
  if (hello != nullptr && greeted_) throw InputError("a second `hello`");
  if (hello != nullptr && hello->protocol != protocol_version) {
    throw InputError(fmt::format("protocol {}, where this gpuvet speaks {}", hello->protocol, protocol_version));
  }
  greeted_ = true;
  ended_ = std::holds_alternative<End>(event);
  return event;
}

}  // namespace gpuvet::launch
