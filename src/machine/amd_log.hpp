#pragma once

#include <array>
#include <string_view>

namespace gpuvet::machine {

/// One of amdgpu's messages about a fault of the card. Those that a program causes, such as page faults, are not here.
struct AmdMessage {
  /// For LogEvent::kind.
  std::string_view kind;
  /// Any match has it. A program's page faults can fill the log, and a search is far quicker than a match.
  std::string_view word;
  /// A POSIX extended regular expression for the whole message, after the driver's name and the card's address.
  std::string_view pattern;
  bool is_fatal;
  std::string_view what;
};

inline constexpr auto amd_messages = std::to_array<AmdMessage>({
    {"amd-uncorrectable", "uncorrectable",
     "([{][0-9]+[}] ?)?(socket: [0-9]+, die: [0-9]+,? )?([1-9][0-9]* (new )?)?uncorrectable hardware error.*", true,
     "an uncorrectable hardware error"},
    {"amd-poison", "oison", "([{][0-9]+[}] ?)?(Poison is created|GPU reset for .* RAS poison consumption).*", false,
     "a memory error, contained to the data that it hit"},
    {"amd-bad-pages", "threshold", "(RAS records:[0-9]+ exceed threshold|Saved bad pages [0-9]+ reaches threshold).*",
     true, "more bad pages than the driver allows"},
    {"amd-many-bad-pages", "threshold", "RAS records:[0-9]+ exceeds 90% of threshold.*", false,
     "nearly as many bad pages as the driver allows"},
    {"amd-off-bus", "lost", "device lost from bus.*", true, "the GPU fell off the bus"},
    {"amd-start-failed", "Fatal", "Fatal error during GPU init.*", true, "the GPU could not be started"},
    {"amd-reset-failed", "ailed",
     "(GPU Recovery Failed|ASIC reset failed|GPU mode1 reset failed|GPU reset[(][0-9]+[)] failed).*", true,
     "a reset failed"},
    {"amd-reset", "reset", "GPU reset begin.*", false, "the GPU was reset"},
    {"amd-hang", "timeout", "ring [^ ]+ timeout, signaled.*", false, "work hung on one of its queues"},
    {"amd-critical-heat", "emperature", "ERROR: GPU (HW Critical Temperature Fault|over temperature range).*", true,
     "it reached the temperature at which it shuts down"},
    {"amd-heat", "thermal", "WARN: GPU thermal throttling temperature reached.*", false, "heat slowed it"},
});

}  // namespace gpuvet::machine
