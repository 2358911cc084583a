#include "machine/host_limits.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

using Amount = std::optional<std::int64_t>;

Amount least(Amount a, Amount b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

/// This process's cgroup in one hierarchy, from lines like "4:cpu,cpuacct:/a/b". The empty controller is v2.
fs::path own_cgroup(const std::string& controller) {
  for (const std::string& line : split(read_value(system_path("/proc/self/cgroup")), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::vector<std::string> controllers = split(fields[1], ',');
    if (std::ranges::find(controllers, controller) != controllers.end()) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return {};
}

/// The tightest limit from the hierarchy's root down to our cgroup. A container may have its own cgroup mounted as
/// the root, and then the folders below do not exist.
Amount tightest(const std::string& controller, Amount (*limit_of)(const fs::path&)) {
  fs::path folder = system_path("/sys/fs/cgroup") / controller;
  Amount limit = limit_of(folder);
  for (const fs::path& part : own_cgroup(controller).relative_path()) {
    folder /= part;
    limit = least(limit, limit_of(folder));
  }
  return limit;
}

/// Rounded down, since one thread too many gets them all throttled.
Amount whole_cpus(Amount quota, Amount period) {
  if (!quota || !period || *quota <= 0 || *period <= 0) return std::nullopt;
  return *quota / *period;
}

Amount cpus_v1(const fs::path& cgroup) {
  return whole_cpus(read_integer(cgroup / "cpu.cfs_quota_us"), read_integer(cgroup / "cpu.cfs_period_us"));
}

Amount cpus_v2(const fs::path& cgroup) {
  const std::vector<std::string> fields = split(read_value(cgroup / "cpu.max"), ' ');
  return whole_cpus(parse_integer(fields.front()), parse_integer(fields.back()));
}

/// A cgroup's usage includes its file cache, which the kernel drops on demand.
Amount headroom(const fs::path& cgroup, Amount limit, const char* usage_file, const std::string& stat_prefix) {
  // v1 spells "no limit" as a number just under 2^63.
  constexpr std::int64_t unlimited = std::int64_t{1} << 62;
  if (!limit || *limit >= unlimited) return std::nullopt;
  const std::string stat = read_value(cgroup / "memory.stat");
  std::int64_t used = read_integer(cgroup / usage_file).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    used -= parse_integer(value_of(stat, stat_prefix + cache)).value_or(0);
  }
  return *limit - std::max<std::int64_t>(used, 0);
}

Amount memory_v1(const fs::path& cgroup) {
  return headroom(cgroup, read_integer(cgroup / "memory.limit_in_bytes"), "memory.usage_in_bytes", "total_");
}

Amount memory_v2(const fs::path& cgroup) {
  const Amount limit = least(read_integer(cgroup / "memory.max"), read_integer(cgroup / "memory.high"));
  return headroom(cgroup, limit, "memory.current", "");
}

Amount available_memory() {
  const std::string value = value_of(read_value(system_path("/proc/meminfo")), "MemAvailable");
  const Amount kibibytes = parse_integer(split(value, ' ').front());
  return kibibytes ? Amount(*kibibytes * kib) : std::nullopt;
}

int cpus_in_affinity_mask() {
  // One cpu_set_t holds 1024 CPUs, and kernels are built for up to 8192.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

}  // namespace

int usable_cpus() {
  const int allowed = cpus_in_affinity_mask();
  const Amount quota = least(tightest("", cpus_v2), tightest("cpu", cpus_v1));
  return static_cast<int>(std::clamp<std::int64_t>(quota.value_or(allowed), 1, allowed));
}

std::optional<std::uint64_t> usable_memory_bytes() {
  const Amount bytes = least(available_memory(), least(tightest("", memory_v2), tightest("memory", memory_v1)));
  if (!bytes) return std::nullopt;
  return static_cast<std::uint64_t>(std::max<std::int64_t>(*bytes, 0));
}

}  // namespace gpuvet::machine
