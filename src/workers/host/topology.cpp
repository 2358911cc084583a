#include "workers/host/topology.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "machine/host_limits.hpp"
#include "machine/numa.hpp"

namespace gpuvet::host {
namespace {

/// Stands in where the firmware describes no cache, as on some Arm machines: more than they have for one core.
constexpr std::uint64_t assumed_cache_bytes = 4 * mib;

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap make_bitmap(const std::vector<int>& members = {}) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  for (const int member : members) {
    if (hwloc_bitmap_set(bitmap.get(), static_cast<unsigned>(member)) != 0) throw std::bad_alloc();
  }
  return bitmap;
}

std::vector<int> members_of(hwloc_const_bitmap_t bitmap) {
  std::vector<int> members;
  for (int member = hwloc_bitmap_first(bitmap); member >= 0; member = hwloc_bitmap_next(bitmap, member)) {
    members.push_back(member);
  }
  return members;
}

/// Asking each CPU means moving to each in turn, which is slow on a large or busy machine.
std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> load(bool ask_each_cpu) {
  // hwloc looks for plugins once, as its first topology starts. This call starts one with them turned off, which
  // keeps GPU libraries out of this worker.
  machine::usable_numa_nodes();
  hwloc_topology_t started = nullptr;
  if (hwloc_topology_init(&started) != 0) throw_errno("cannot start hwloc");
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology(started, hwloc_topology_destroy);
  // This fails only where there is no such component.
  if (!ask_each_cpu) hwloc_topology_set_components(started, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  // Without the flag, a CPU whose own node is withheld from this job would seem to belong to another.
  if (hwloc_topology_set_flags(started, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
      hwloc_topology_load(started) != 0) {
    throw_errno("cannot read the layout of CPUs and memory");
  }
  return topology;
}

Cpu describe(const hwloc_obj& unit) {
  const int own = static_cast<int>(unit.gp_index);
  Cpu cpu{.number = static_cast<int>(unit.os_index), .core = own, .cache = own, .cache_bytes = assumed_cache_bytes};
  std::optional<int> node;
  for (const hwloc_obj* above = unit.parent; above != nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_CORE) cpu.core = static_cast<int>(above->gp_index);
    if (hwloc_obj_type_is_dcache(above->type) != 0 && above->attr->cache.size > 0) {
      cpu.cache = static_cast<int>(above->gp_index);
      cpu.cache_bytes = above->attr->cache.size;
    }
    if (!node && above->memory_first_child != nullptr) node = hwloc_bitmap_first(above->memory_first_child->nodeset);
  }
  cpu.node = node.value_or(0);
  return cpu;
}

/// A node has no MemAvailable, so this adds up what that is made of.
std::optional<std::uint64_t> available_on(const std::vector<int>& nodes) {
  std::uint64_t bytes = 0;
  for (const int node : nodes) {
    const auto text = read_if_readable(fmt::format("/sys/devices/system/node/node{}/meminfo", node));
    if (!text) return std::nullopt;
    std::istringstream words(*text);
    for (std::string word; words >> word;) {
      if (word != "MemFree:" && word != "Active(file):" && word != "Inactive(file):") continue;
      if (std::uint64_t kibibytes = 0; words >> kibibytes) bytes += kibibytes * kib;
    }
  }
  return bytes;
}

}  // namespace

Topology::Topology() : topology_(load(/*ask_each_cpu=*/false)) {
  // Sandboxed kernels list no caches, but the CPUs themselves still tell.
  if (hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_L2CACHE) == 0) topology_ = load(/*ask_each_cpu=*/true);
  hwloc_topology* const topology = topology_.get();
  const Bitmap affinity = make_bitmap();
  if (hwloc_get_cpubind(topology, affinity.get(), HWLOC_CPUBIND_THREAD) != 0) throw_errno("cannot read the CPU mask");
  for (hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); unit != nullptr; unit = unit->next_cousin) {
    if (hwloc_bitmap_isset(affinity.get(), unit->os_index) != 0) cpus_.push_back(describe(*unit));
  }
  if (cpus_.empty()) throw std::runtime_error("hwloc knows none of the CPUs that this job may use");
}

std::vector<int> Topology::memory_nodes() const {
  return members_of(hwloc_topology_get_allowed_nodeset(topology_.get()));
}

std::optional<std::uint64_t> Topology::available_bytes(const std::vector<int>& nodes) const {
  const auto overall = machine::usable_memory_bytes();
  std::vector<int> sources = nodes;
  if (sources.empty()) {
    const Bitmap bound = make_bitmap();
    hwloc_membind_policy_t policy = HWLOC_MEMBIND_DEFAULT;
    const int flags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;
    const bool known = hwloc_get_membind(topology_.get(), bound.get(), &policy, flags) == 0;
    sources = known && policy == HWLOC_MEMBIND_BIND ? members_of(bound.get()) : memory_nodes();
  }
  if (std::ssize(sources) >= hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_NUMANODE)) return overall;
  const auto local = available_on(sources);
  if (overall && local) return std::min(*overall, *local);
  return overall ? overall : local;
}

bool Topology::pin(const Cpu& cpu) const {
  return hwloc_set_cpubind(topology_.get(), make_bitmap({cpu.number}).get(), HWLOC_CPUBIND_THREAD) == 0;
}

bool Topology::place(std::span<std::byte> memory, const std::vector<int>& nodes) const {
  // Without STRICT a full node spills onto the others, and the figure would be of the wrong memory.
  return hwloc_set_area_membind(topology_.get(), memory.data(), memory.size(), make_bitmap(nodes).get(),
                                HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) == 0;
}

}  // namespace gpuvet::host
