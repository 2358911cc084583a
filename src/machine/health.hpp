#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "protocol/telemetry.hpp"

namespace gpuvet::machine {

// Times are seconds since boot, as in the kernel log, so that setting the clock changes nothing.

/// What the site wants of the passive checks.
struct HealthPolicy {
  /// For how long a logged error or a counter's rise counts. Azure's node checks also look back two hours.
  double look_back_s = 7200;
  /// Names of checks.
  std::set<std::string> skipped = {};
  std::set<std::string> required = {};
  bool expect_idle = false;
  /// The InfiniBand or RoCE ports that matter, as "mlx5_0" or "mlx5_0:1". Empty for those that are in use.
  std::set<std::string> ib_ports = {};
  std::optional<double> ib_rate_gbit = {};
};

/// The lines of the kernel log that say the same of one device.
struct LogEvent {
  /// "xid", "sxid" or "off-bus".
  std::string kind;
  /// "0000:3b:00", since Xid lines leave out the function. Empty if the line names none.
  std::string address;
  int code = 0;
  /// Whether the line calls itself fatal; none if it does not say.
  std::optional<bool> fatal = {};
  /// Of the latest.
  double time = 0;
  std::string line = {};
};

/// What one check read of one part. docs/health.md lists the keys of each.
struct HealthReading {
  std::string check;
  /// A GPU's UUID, a PCI address or a port. Empty for the host, and in the "driver" reading that identifies a GPU.
  std::string part = {};
  /// NVML's index, for a GPU.
  std::optional<int> gpu = {};
  enum class State {
    read,
    waiting,      ///< Asked for, with no answer yet.
    unsupported,  ///< The part or its driver has no such thing.
    unreadable,   ///< It may have, and we cannot see it.
    lost,         ///< The driver cannot reach the GPU.
  } state = State::read;
  /// As a clause: why it was not read, or, while waiting, the step: "reading its ECC counts".
  std::string reason = {};
  /// How long the answer took, or was waited for.
  double seconds = 0;
  std::map<std::string, double> numbers = {};
  std::map<std::string, std::string> texts = {};
  /// Counts that only a reset lowers.
  std::map<std::string, std::uint64_t> counters = {};
  /// Passing states that were seen. They are remembered like a counter that rose by one.
  std::set<std::string> sightings = {};
  std::vector<GpuProcess> processes = {};
  std::vector<LogEvent> events = {};

  bool is_read() const { return state == State::read; }
  std::optional<double> number(const std::string& key) const;
  /// Empty if absent.
  std::string text(const std::string& key) const;
};

/// A counter rose by `amount` at some time between `from` and `to`.
struct Rise {
  double from = 0;
  double to = 0;
  double amount = 0;
};

struct CounterHistory {
  std::uint64_t value = 0;
  double time = 0;
  /// False if this is its first reading and it is not zero, so that nothing is known of when it rose.
  bool has_baseline = false;
  /// Oldest first.
  std::vector<Rise> rises = {};
};

/// What the readings of one boot add up to.
struct HealthHistory {
  /// By "<part>/<check>/<counter>".
  std::map<std::string, CounterHistory> counters = {};
  /// Also those that later lines have pushed out of the kernel's buffer.
  std::vector<LogEvent> events = {};
};

/// One passive look at the machine.
struct Health {
  HealthPolicy policy = {};
  std::string boot_id = {};
  double start_time = 0;
  double time = 0;
  bool in_container = false;
  /// CUDA_VISIBLE_DEVICES is set, so a GPU that NVML shows need not be ours.
  bool gpus_selected = false;
  std::vector<HealthReading> readings = {};
  /// How the reader ended, if it did so before it had read all: "was killed by SIGSEGV".
  std::string crash = {};
  /// With these readings added.
  HealthHistory history = {};
  /// As clauses: why the history is not kept for the next run, and why that of earlier runs was thrown away.
  std::string history_unsaved = {};
  std::string history_damage = {};

  /// Null if there is none.
  const HealthReading* find(const std::string& check, const std::string& part) const;
  /// The reading that identifies a GPU, by its UUID; null if there is none.
  const HealthReading* identity_of(const std::string& uuid) const;
  /// Replaces any reading of the same check and part.
  void put(HealthReading reading);
};

/// The names that `--skip` and `--require` take, in the order shown.
const std::vector<std::string>& health_checks();

// The readers throw InputError.
Json to_json(const HealthPolicy& policy);
HealthPolicy health_policy_from_json(const Json& object);
Json to_json(const HealthReading& reading);
HealthReading health_reading_from_json(const Json& object);
Json to_json(const HealthHistory& history);
HealthHistory health_history_from_json(const Json& object);
/// health.json.
Json to_json(const std::vector<Health>& looks);
std::vector<Health> health_from_json(const Json& document);

}  // namespace gpuvet::machine
