#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "info/parts.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::info {
namespace {

using machine::names_in;
using machine::read_value;
using machine::system_path;
using machine::value_of;

/// The n of each entry named <stem><n>, in order.
std::set<std::int64_t> numbers_in(const fs::path& folder, std::string_view stem) {
  std::set<std::int64_t> numbers;
  for (const std::string& name : names_in(folder)) {
    if (const auto number = name.starts_with(stem) ? parse_integer(name.substr(stem.size())) : std::nullopt) {
      numbers.insert(*number);
    }
  }
  return numbers;
}

Json numa_nodes() {
  const fs::path folder = system_path("/sys/devices/system/node");
  Json nodes = Json::array();
  for (const std::int64_t number : numbers_in(folder, "node")) {
    const fs::path node = folder / fmt::format("node{}", number);
    const std::string total = value_of(read_value(node / "meminfo"), fmt::format("Node {} MemTotal", number));
    const auto kibibytes = parse_integer(split(total, ' ').front());
    Json distances = Json::array();
    for (const std::string& word : split(read_value(node / "distance"), ' ')) {
      if (const auto distance = parse_integer(word)) distances.push_back(*distance);
    }
    nodes.push_back({{"node", number},
                     {"cpus", read_value(node / "cpulist")},
                     {"memory_bytes", kibibytes ? Json(*kibibytes * kib) : Json()},
                     {"distances", distances}});
  }
  return nodes;
}

void add_counts(Json& cpu) {
  const fs::path folder = system_path("/sys/devices/system/cpu");
  const auto numbers = numbers_in(folder, "cpu");
  std::set<std::string> sockets;
  std::set<std::string> cores;
  std::size_t threads = 0;
  for (const std::int64_t number : numbers) {
    const fs::path topology = folder / fmt::format("cpu{}", number) / "topology";
    const std::string siblings = read_value(topology / "thread_siblings_list");
    if (siblings.empty()) continue;  // It is offline.
    ++threads;
    cores.insert(siblings);
    sockets.insert(read_value(topology / "physical_package_id"));
  }
  if (threads == 0) return;
  cpu["CPU(s)"] = std::to_string(numbers.size());
  cpu["On-line CPU(s) list"] = read_value(folder / "online");
  cpu["Thread(s) per core"] = std::to_string((threads + cores.size() - 1) / cores.size());
  cpu["Core(s) per socket"] = std::to_string(cores.size() / sockets.size());
  cpu["Socket(s)"] = std::to_string(sockets.size());
}

}  // namespace

// The chief of lscpu's fields, for a machine without it.
void read_cpu(const Notes& notes) {
  utsname name{};
  if (::uname(&name) != 0) throw_errno("cannot read the kernel's name");
  Json cpu{{"Architecture", std::data(name.machine)}};
  const std::string cpuinfo = read_value(system_path("/proc/cpuinfo"));
  // "model" alone would also find "model name".
  for (const auto& [label, field] : {std::pair{"Vendor ID", "vendor_id"},
                                     {"Model name", "model name"},
                                     {"CPU family", "cpu family"},
                                     {"Model", "model\t"},
                                     {"Stepping", "stepping"},
                                     {"Flags", "flags"},
                                     {"Flags", "Features"}}) {
    if (const std::string value = value_of(cpuinfo, field); !value.empty()) cpu[label] = value;
  }
  add_counts(cpu);
  const Json nodes = numa_nodes();
  if (nodes.empty()) {
    notes.unread("gpuvet/topology/numa_nodes", "/sys/devices/system/node shows none");
  } else {
    notes.put("gpuvet/topology/numa_nodes", nodes);
    cpu["NUMA node(s)"] = std::to_string(nodes.size());
  }
  for (const Json& node : nodes)
    cpu[fmt::format("NUMA node{} CPU(s)", integer_at<int>(node, "node"))] = node.at("cpus");
  notes.put("CPU", cpu);
}

}  // namespace gpuvet::info
