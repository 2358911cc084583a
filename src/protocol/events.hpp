#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/stats.hpp"
#include "protocol/catalogue.hpp"
#include "protocol/situation.hpp"
#include "protocol/telemetry.hpp"

namespace gpuvet {

inline constexpr std::size_t max_event_bytes = std::size_t{8} << 20U;

/// A worker's first event.
struct Hello {
  int protocol = protocol_version;
};

/// Set-up is done, and the worker waits for `go`.
struct Ready {
  /// Seconds since 1970, if the worker says.
  std::optional<double> time = {};
};

/// What the worker is doing now, for the live display.
struct Progress {
  std::string message;
};

/// Something a reader of the results should know, such as a precision that this GPU lacks.
struct Note {
  std::string message;
};

/// One value of one metric.
struct Figure {
  std::string metric;
  double value = 0;
  std::string unit;
  Better better = Better::neither;
  /// From 0, below `run_count`.
  int run = 0;
  /// The GPU's UUID; empty for the host.
  std::string device = {};
  /// The other end of a link.
  std::string peer = {};
  /// 95%.
  std::optional<Interval> interval = {};
  std::vector<double> samples = {};
  Telemetry telemetry = {};
  /// How ranks combine: empty, or "max", "min", "sum", "avg" or "last".
  std::string reduce = {};
};

/// The hardware gave a wrong answer. This fails the part.
struct Mismatch {
  std::string message;
  std::string device = {};
  std::string peer = {};
  std::uint64_t count = 1;
  /// An object that locates the fault for programs, with keys such as "sm", "unit", "seed", "address" and "bit".
  Json detail = nullptr;
};

/// The digest of some work's output. Like GPUs that were given the same seed must have the same one under a name.
struct Answer {
  std::string name;
  std::string digest;
  std::string device = {};
};

/// Some or all of the job could not be done. The worker may go on with the rest.
struct Problem {
  int return_code = 0;
  std::string message;
  std::string device = {};
  Situation situation = {};
};

/// A worker's last event. Without it the job did not finish, whatever its exit status.
struct End {};

/// Written by the supervisor, never accepted from a worker: the first line of events.jsonl.
struct Launched {
  double time = 0;
  /// The kernel's, which changes when the machine restarts. Empty if it cannot be read.
  std::string boot_id = {};
};

enum class Ending {
  exited,       ///< By itself, with status 0, after its `end`.
  crashed,      ///< By a signal, with another status, or without an `end`.
  timed_out,    ///< By its own timeout or the run's deadline.
  garbled,      ///< It wrote something that is not an event.
  not_started,  ///< No worker, library or GPU for it.
  interrupted,  ///< The run was stopped by a signal. `--resume` runs it again.
  aborted,      ///< Another of the ranks that it worked with had failed.
};

/// Written by the supervisor, never accepted from a worker: the last line of events.jsonl.
struct Closed {
  double time = 0;
  Ending ending = Ending::exited;
  /// Zero only for `exited`.
  int return_code = 0;
  std::string message = {};
};

/// An event of a later protocol: stored, and otherwise skipped.
struct Unknown {};

using Event =
    std::variant<Unknown, Hello, Ready, Progress, Note, Figure, Mismatch, Answer, Problem, End, Launched, Closed>;

std::string_view to_string(Ending ending);

/// One line of JSON, with its newline.
std::string to_line(const Event& event);
/// Throws InputError, saying what is wrong, if the line is not an event.
Event parse_event(std::string_view line);

}  // namespace gpuvet
