#include "machine/health_history.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <thread>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/kernel_log.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// The longest span that a rule looks at, besides the look-back.
constexpr double kept_s = 24 * 3600;
/// Eight hours of a counter that rises at each of node-problem-detector's runs.
constexpr std::size_t most_rises = 1000;
/// Others hold the lock for milliseconds, unless they have been stopped.
constexpr Seconds lock_patience{0.3};
constexpr Seconds between_tries{0.005};
/// Machines that share a home share the folder, so the file of another boot may be in use.
constexpr std::chrono::days abandoned_after{30};

void add_count(CounterHistory& counter, std::uint64_t value, const Health& health) {
  // A run beside this one may have read the counter later and stored it sooner.
  if (value < counter.value && counter.time > health.start_time) return;
  // One that went down was reset, and has counted up from zero since.
  const std::uint64_t rise = value >= counter.value ? value - counter.value : value;
  if (rise > 0) counter.rises.push_back({std::min(counter.time, health.time), health.time, static_cast<double>(rise)});
  counter.value = value;
  counter.time = std::max(counter.time, health.time);
  counter.has_baseline = true;
}

HealthHistory with_readings(HealthHistory history, const Health& health) {
  for (const HealthReading& reading : health.readings) {
    if (!reading.is_read()) continue;
    for (const auto& [name, value] : reading.counters) {
      const CounterHistory first{.value = value, .time = health.time, .has_baseline = value == 0};
      const auto [entry, is_new] = history.counters.try_emplace(history_key(reading, name), first);
      if (!is_new) add_count(entry->second, value, health);
    }
    for (const std::string& name : reading.sightings) {
      history.counters[history_key(reading, name)].rises.push_back({health.time, health.time, 1});
    }
    for (const LogEvent& event : reading.events) add_event(history.events, event);
  }
  const double oldest = health.time - std::max(kept_s, health.policy.look_back_s);
  std::erase_if(history.events, [&](const LogEvent& event) { return event.time < oldest; });
  for (auto& [key, counter] : history.counters) {
    std::vector<Rise>& rises = counter.rises;
    std::erase_if(rises, [&](const Rise& rise) { return rise.to < oldest; });
    if (rises.size() > most_rises) rises.erase(rises.begin(), rises.end() - most_rises);
  }
  return history;
}

/// Throws std::system_error.
Descriptor lock(const fs::path& path) {
  fs::create_directories(path.parent_path());
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file.is_open()) throw_errno("cannot write " + path.string());
  for (const auto until = after(lock_patience); ::flock(file.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) break;  // A file system without locks still renames in one step.
    if (Clock::now() > until) throw_errno("another run holds " + path.string());
    std::this_thread::sleep_for(between_tries);
  }
  return file;
}

HealthHistory load(const fs::path& path, Health& health) {
  if (!is_present(path)) return {};
  try {
    std::error_code error;
    const auto text = fs::is_regular_file(path, error) ? read_if_readable(path) : std::nullopt;
    if (!text) throw InputError("it cannot be read");
    const auto document = parse_json(*text);
    if (!document) throw InputError("it is not valid JSON");
    return health_history_from_json(*document);
  } catch (const InputError& error) {
    health.history_damage = fmt::format("{}: {}", path.string(), error.what());
    return {};
  }
}

void remove_abandoned(const fs::path& folder) {
  for (const std::string& name : names_in(folder)) {
    std::error_code error;
    const auto written = fs::last_write_time(folder / name, error);
    if (!error && matches_whole(name, "[0-9a-f-]+[.]json") &&
        fs::file_time_type::clock::now() - written > abandoned_after) {
      fs::remove(folder / name, error);
    }
  }
}

}  // namespace

std::string read_boot_id() {
  const std::string id = read_value(system_path("/proc/sys/kernel/random/boot_id"));
  return matches_whole(id, "[0-9a-f-]{1,64}") ? id : "";
}

double seconds_since_boot() {
  // The kernel log's clock is the monotonic one. /proc/uptime also counts time asleep, and some containers fake it.
  const double monotonic = Seconds(Clock::now().time_since_epoch()).count();
  const fs::path uptime = system_path("/proc/uptime");
  if (uptime == "/proc/uptime") return monotonic;
  return parse_number(split(read_value(uptime), ' ').front()).value_or(monotonic);
}

std::string history_key(const HealthReading& reading, const std::string& name) {
  return fmt::format("{}/{}/{}", reading.part, reading.check, name);
}

void remember(Health& health, const Health* earlier) {
  const auto folder = state_folder();
  if (!folder || health.boot_id.empty()) {
    health.history_unsaved = folder ? "the system shows no boot ID" : "this user has no home";
    health.history = with_readings(earlier != nullptr ? earlier->history : HealthHistory{}, health);
    return;
  }
  const fs::path path = *folder / "health" / (health.boot_id + ".json");
  Descriptor held;
  try {
    held = lock(path.parent_path() / "lock");
  } catch (const std::system_error& error) {
    health.history_unsaved = error.what();
  }
  HealthHistory stored = load(path, health);
  const bool lacks_earlier = earlier != nullptr && (!earlier->history_unsaved.empty() || stored.counters.empty());
  if (lacks_earlier) stored = earlier->history;
  health.history = with_readings(std::move(stored), health);
  if (earlier != nullptr && health.history_damage.empty()) health.history_damage = earlier->history_damage;
  if (!held.is_open()) return;
  try {
    if (!is_present(path)) remove_abandoned(path.parent_path());
    write_by_rename(path, dump_json(to_json(health.history)) + '\n');
  } catch (const std::system_error& error) {
    health.history_unsaved = error.what();
  }
}

}  // namespace gpuvet::machine
