#include "workers/host/sizing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.hpp"
#include "protocol/return_code.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {
namespace {

constexpr std::uint64_t cache_multiple = 4;
/// A pass over less is too short to time.
constexpr std::uint64_t least_default_bytes = 64 * mib;
/// The rest is left for page tables, stacks and the error in the kernel's estimate.
constexpr double safe_share = 0.9;
/// The most that an address space holds, for when the free memory is unknown.
constexpr std::uint64_t addressable_bytes = std::uint64_t{1} << 47U;

/// The first of each group, then the second of each, and so on.
std::vector<Cpu> interleave(const std::map<int, std::vector<Cpu>>& groups) {
  std::vector<Cpu> order;
  for (std::size_t round = 0;; ++round) {
    const std::size_t before = order.size();
    for (const auto& [key, group] : groups) {
      if (round < group.size()) order.push_back(group[round]);
    }
    if (order.size() == before) return order;
  }
}

/// "0-3,8"
std::string as_ranges(const std::set<int>& numbers) {
  std::vector<std::string> ranges;
  for (const int first : numbers) {
    if (numbers.contains(first - 1)) continue;
    int last = first;
    while (numbers.contains(last + 1)) ++last;
    ranges.push_back(last == first ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

std::string in_mib(double bytes) { return fmt::format("{:.0f} MiB", bytes / mib); }

std::uint64_t cache_bytes(const std::vector<Cpu>& cpus) {
  std::set<int> seen;
  std::uint64_t bytes = 0;
  for (const Cpu& cpu : cpus) {
    if (seen.insert(cpu.cache).second) bytes += cpu.cache_bytes;
  }
  return bytes;
}

}  // namespace

std::vector<Cpu> spread(const std::vector<Cpu>& cpus, int limit) {
  std::set<int> cores;
  std::map<int, std::map<int, std::vector<Cpu>>> by_node_and_cache;
  for (const Cpu& cpu : cpus) {
    if (cores.insert(cpu.core).second) by_node_and_cache[cpu.node][cpu.cache].push_back(cpu);
  }
  std::map<int, std::vector<Cpu>> by_node;
  for (const auto& [node, by_cache] : by_node_and_cache) by_node[node] = interleave(by_cache);
  std::vector<Cpu> chosen = interleave(by_node);
  chosen.resize(std::min(chosen.size(), static_cast<std::size_t>(limit)));
  return chosen;
}

std::vector<Cpu> select_cpus(const std::vector<Cpu>& cpus, const std::vector<std::int64_t>& numbers) {
  std::vector<Cpu> chosen;
  for (const std::int64_t number : numbers) {
    const auto found = std::ranges::find(cpus, number, &Cpu::number);
    if (found == cpus.end()) {
      std::set<int> usable;
      for (const Cpu& cpu : cpus) usable.insert(cpu.number);
      throw sdk::JobError(return_code::invalid_argument,
                          fmt::format("cores: there is no core {} among those that this job may use ({}); list "
                                      "others, or leave cores out to fit the machine",
                                      number, as_ranges(usable)));
    }
    if (std::ranges::count(numbers, number) > 1) {
      throw sdk::JobError(return_code::invalid_argument, fmt::format("cores: core {} is listed twice", number));
    }
    chosen.push_back(*found);
  }
  return chosen;
}

std::vector<int> select_nodes(const std::vector<int>& nodes, const std::vector<std::int64_t>& numbers) {
  std::set<int> chosen;
  for (const std::int64_t number : numbers) {
    const auto found = std::ranges::find(nodes, number);
    if (found == nodes.end()) {
      throw sdk::JobError(return_code::invalid_argument,
                          fmt::format("numa_mem_nodes: there is no node {} among those that this job may use ({})",
                                      number, as_ranges({nodes.begin(), nodes.end()})));
    }
    chosen.insert(*found);
  }
  return {chosen.begin(), chosen.end()};
}

std::uint64_t uncached_bytes(const std::vector<Cpu>& cpus) { return cache_multiple * cache_bytes(cpus); }

void require_memory(const std::string& what, double needed_bytes, std::optional<std::uint64_t> available_bytes) {
  const double room = safe_share * static_cast<double>(available_bytes.value_or(addressable_bytes));
  if (needed_bytes <= room) return;
  throw sdk::JobError(return_code::invalid_argument,
                      fmt::format("{} needs {} of memory, and this job can have {}; choose a smaller size, or leave "
                                  "it out to fit the machine",
                                  what, in_mib(needed_bytes), in_mib(room)));
}

std::uint64_t default_array_bytes(const std::vector<Cpu>& cpus, double copies,
                                  std::optional<std::uint64_t> available_bytes) {
  const std::uint64_t room = available_bytes.value_or(addressable_bytes) / 2;
  const auto fitting = static_cast<std::uint64_t>(static_cast<double>(room) / copies);
  if (fitting < cache_bytes(cpus)) {
    throw sdk::JobError(
        return_code::exception,
        fmt::format("{} of free memory is too little to measure memory behind {} of cache; give the "
                    "job more memory",
                    in_mib(2 * static_cast<double>(room)), in_mib(static_cast<double>(cache_bytes(cpus)))));
  }
  return std::min(fitting, std::max(uncached_bytes(cpus), least_default_bytes));
}

std::vector<std::string> caveats(const std::vector<Cpu>& cpus, int cpu_quota, std::uint64_t array_bytes) {
  std::vector<std::string> notes;
  if (std::ssize(cpus) > cpu_quota) {
    notes.push_back(
        fmt::format("{} threads share a quota of {} CPUs, so the figures may be low", cpus.size(), cpu_quota));
  }
  if (array_bytes < uncached_bytes(cpus)) {
    notes.push_back(
        fmt::format("an array of {} bytes is less than {} times the {} of last-level cache, so the figures "
                    "are partly those of the cache",
                    array_bytes, cache_multiple, in_mib(static_cast<double>(cache_bytes(cpus)))));
  }
  return notes;
}

}  // namespace gpuvet::host
