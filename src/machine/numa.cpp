#include "machine/numa.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwloc.h>

#include <cstdlib>
#include <new>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

constexpr int this_threads_nodes = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;

Bitmap make_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

/// hwloc's plugins pull in CUDA, NVML and OpenCL, and only the environment can turn them off. It is put back so that
/// the programs we start keep theirs.
Topology start_without_plugins() {
  constexpr const char* variable = "HWLOC_PLUGINS_PATH";
  const std::optional<std::string> before = environment_variable(variable);
  if (setenv(variable, "/dev/null", 1) != 0) throw_errno("cannot turn off hwloc's plugins");
  hwloc_topology_t started = nullptr;
  if (hwloc_topology_init(&started) != 0) throw_errno("cannot start hwloc");
  Topology topology(started, hwloc_topology_destroy);
  if ((before ? setenv(variable, before->c_str(), 1) : unsetenv(variable)) != 0) {
    throw_errno("cannot restore the environment");
  }
  return topology;
}

Topology load_topology() {
  Topology topology = start_without_plugins();
  // The x86 component visits every CPU in turn to add details that we do not use. Arm has none to refuse.
  static_cast<void>(hwloc_topology_set_components(topology.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86"));
  if (hwloc_topology_set_flags(topology.get(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
      hwloc_topology_set_io_types_filter(topology.get(), HWLOC_TYPE_FILTER_KEEP_NONE) != 0 ||
      hwloc_topology_set_cache_types_filter(topology.get(), HWLOC_TYPE_FILTER_KEEP_NONE) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw_errno("cannot read the machine's NUMA layout");
  }
  return topology;
}

hwloc_topology_t topology() {
  static const Topology loaded = load_topology();
  return loaded.get();
}

std::vector<int> members_of(hwloc_const_bitmap_t bitmap) {
  std::vector<int> members;
  for (int bit = hwloc_bitmap_first(bitmap); bit >= 0; bit = hwloc_bitmap_next(bitmap, bit)) members.push_back(bit);
  return members;
}

}  // namespace

std::vector<int> usable_numa_nodes() {
  const hwloc_const_nodeset_t allowed = hwloc_topology_get_allowed_nodeset(topology());
  // hwloc credits a node that has only memory with the CPUs near it, so the kernel is asked which have their own.
  const Bitmap nodes = make_bitmap();
  if (hwloc_bitmap_list_sscanf(nodes.get(), read_value("/sys/devices/system/node/has_cpu").c_str()) == 0 &&
      hwloc_bitmap_and(nodes.get(), nodes.get(), allowed) == 0 && hwloc_bitmap_iszero(nodes.get()) == 0) {
    return members_of(nodes.get());
  }
  return members_of(allowed);
}

std::optional<int> numa_node_of(const std::string& pci_address) {
  const auto node = read_integer(system_path("/sys/bus/pci/devices") / lower_case(pci_address) / "numa_node");
  if (!node || *node < 0) return std::nullopt;
  return static_cast<int>(*node);
}

struct NumaBinding::State {
  Bitmap earlier_cpus = make_bitmap();
  Bitmap earlier_nodes = make_bitmap();
  hwloc_membind_policy_t earlier_policy = HWLOC_MEMBIND_DEFAULT;
  bool bound_cpus = false;
  bool bound_memory = false;

  bool bind_cpus(hwloc_const_cpuset_t near) const {
    const Bitmap cpus = make_bitmap();
    return hwloc_get_cpubind(topology(), earlier_cpus.get(), HWLOC_CPUBIND_THREAD) == 0 &&
           hwloc_bitmap_and(cpus.get(), earlier_cpus.get(), near) == 0 && hwloc_bitmap_iszero(cpus.get()) == 0 &&
           hwloc_set_cpubind(topology(), cpus.get(), HWLOC_CPUBIND_THREAD) == 0;
  }

  /// Strictly, because pages that spilt to another node would be measured under this one's name.
  bool bind_memory(hwloc_const_nodeset_t node) {
    return hwloc_get_membind(topology(), earlier_nodes.get(), &earlier_policy, this_threads_nodes) == 0 &&
           hwloc_set_membind(topology(), node, HWLOC_MEMBIND_BIND, this_threads_nodes | HWLOC_MEMBIND_STRICT) == 0;
  }
};

NumaBinding::NumaBinding(int node) : state_(std::make_unique<State>()) {
  const hwloc_obj* found = hwloc_get_numanode_obj_by_os_index(topology(), static_cast<unsigned>(node));
  if (node < 0 || found == nullptr) {
    throw InputError(fmt::format("there is no NUMA node {}; this machine has {}", node,
                                 fmt::join(members_of(hwloc_topology_get_topology_nodeset(topology())), ", ")));
  }
  state_->bound_cpus = state_->bind_cpus(found->cpuset);
  state_->bound_memory = state_->bind_memory(found->nodeset);
}

NumaBinding::~NumaBinding() {
  // These were in force a moment ago, and a destructor has no one to tell if they are refused now.
  if (state_->bound_cpus) hwloc_set_cpubind(topology(), state_->earlier_cpus.get(), HWLOC_CPUBIND_THREAD);
  if (state_->bound_memory) {
    const bool was_default = state_->earlier_policy == HWLOC_MEMBIND_FIRSTTOUCH;
    hwloc_set_membind(topology(), state_->earlier_nodes.get(),
                      was_default ? HWLOC_MEMBIND_DEFAULT : state_->earlier_policy,
                      this_threads_nodes | HWLOC_MEMBIND_STRICT);
  }
}

bool NumaBinding::took_effect() const {
  return state_->bound_cpus || state_->bound_memory || hwloc_get_nbobjs_by_type(topology(), HWLOC_OBJ_NUMANODE) == 1;
}

}  // namespace gpuvet::machine
