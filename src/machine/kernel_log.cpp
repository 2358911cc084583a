#include "machine/kernel_log.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

#include "base/text.hpp"
#include "machine/amd_log.hpp"
#include "machine/pci_bus.hpp"

namespace gpuvet::machine {
namespace {

constexpr std::size_t max_line_bytes = 200;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// What follows `mark`; empty if it is not there.
std::string_view after_mark(std::string_view text, std::string_view mark) {
  const auto place = text.find(mark);
  return place == std::string_view::npos ? std::string_view() : text.substr(place + mark.size());
}

/// The address that the text starts with, without its function. Some drivers leave out the domain.
std::string address_at(std::string_view text) {
  if (text.starts_with("PCI:")) text.remove_prefix(4);
  std::string device(text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF:")));
  if (device.ends_with(':')) device.pop_back();
  if (std::ranges::count(device, ':') == 1) device.insert(0, "0000:");
  const std::string address = sysfs_address(device + ".0");
  return address.substr(0, address.find('.'));
}

std::optional<bool> calls_itself_fatal(std::string_view text) {
  if (has(text, " Nonfatal") || has(text, " Non-fatal")) return false;
  return has(text, " Fatal") ? std::optional(true) : std::nullopt;
}

/// `rest` is like "PCI:0000:3b:00): 79, pid=...".
std::optional<LogEvent> coded_event(const char* kind, std::string_view rest) {
  const std::string_view text = after_mark(rest, "): ");
  const auto code = parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
  if (!code || *code > std::numeric_limits<int>::max()) return std::nullopt;
  return LogEvent{
      .kind = kind, .address = address_at(rest), .code = static_cast<int>(*code), .fatal = calls_itself_fatal(text)};
}

/// `rest` is like "0000:3b:00.0: amdgpu: GPU reset begin!". Newer kernels do not repeat the driver's name.
std::optional<LogEvent> amd_event(std::string_view rest) {
  constexpr std::string_view name_again = "amdgpu: ";
  std::string text(after_mark(rest, ": "));
  if (text.starts_with(name_again)) text.erase(0, name_again.size());
  for (const AmdMessage& known : amd_messages) {
    if (!has(text, known.word) || !matches_whole(text, std::string(known.pattern))) continue;
    return LogEvent{.kind = std::string(known.kind), .address = address_at(rest), .fatal = known.is_fatal};
  }
  return std::nullopt;
}

}  // namespace

void LogScanner::scan(double time, std::string_view message) {
  // Only the start of a line is the driver's: a process's name, which anyone can choose, comes later in many.
  const bool from_switch = message.starts_with("nvidia-nvswitch");
  const bool from_amdgpu = message.starts_with("amdgpu ");
  if (!from_switch && !from_amdgpu && !message.starts_with("NVRM: ")) return;
  std::optional<LogEvent> event;
  if (from_amdgpu) {
    event = amd_event(after_mark(message, "amdgpu "));
  } else if (from_switch) {
    event = coded_event("sxid", after_mark(message, "SXid ("));
    // An error's further lines give only its registers.
    if (event && !event->fatal) return;
  } else if (message.starts_with("NVRM: Xid (")) {
    event = coded_event("xid", after_mark(message, "Xid ("));
  } else {
    for (const char* mark : {"The NVIDIA GPU ", "NVRM: GPU at ", "NVRM: GPU "}) {
      if (std::string address = address_at(after_mark(message, mark)); !address.empty()) last_named_ = address;
    }
    if (has(message, "fallen off the bus")) event = LogEvent{.kind = "off-bus", .address = last_named_};
  }
  if (!event) return;
  event->time = time;
  event->line = printable(message, max_line_bytes);
  add_event(events_, std::move(*event));
}

void add_event(std::vector<LogEvent>& events, LogEvent event) {
  const auto key = [](const LogEvent& one) { return std::tie(one.address, one.kind, one.code, one.fatal); };
  const auto place = std::ranges::lower_bound(events, key(event), {}, key);
  if (place == events.end() || key(*place) != key(event)) {
    events.insert(place, std::move(event));
  } else if (place->time < event.time) {
    *place = std::move(event);
  }
}

}  // namespace gpuvet::machine
