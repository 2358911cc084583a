#include "machine/numa.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "machine/host_limits.hpp"
#include "staging.hpp"

namespace gpuvet::machine {
namespace {

using Numa = StagedMachine;

/// The policy of this thread's first mapping, such as "default" or "bind:0". Empty on a kernel without NUMA.
std::string memory_policy() {
  const std::string mappings = read_if_readable("/proc/thread-self/numa_maps").value_or("");
  const std::vector<std::string> words = split(mappings.substr(0, mappings.find('\n')), ' ');
  return words.size() > 1 ? words[1] : "";
}

TEST_F(Numa, ADevicesNodeIsFoundInEitherCaseAndMinusOneIsUnknown) {
  write("sys/bus/pci/devices/0000:3b:00.0/numa_node", "1");
  write("sys/bus/pci/devices/0000:4b:00.0/numa_node", "-1");
  EXPECT_EQ(numa_node_of("0000:3B:00.0"), 1);
  EXPECT_EQ(numa_node_of("0000:4b:00.0"), std::nullopt);
  EXPECT_EQ(numa_node_of("0000:5b:00.0"), std::nullopt);
}

TEST_F(Numa, ABindingHoldsUntilItEnds) {
  const std::string policy = memory_policy();
  const int cpus = usable_cpus();
  const int node = usable_numa_nodes().at(0);
  std::string bound;
  {
    const NumaBinding binding(node);
    bound = memory_policy();
  }
  EXPECT_EQ(memory_policy(), policy);
  EXPECT_EQ(usable_cpus(), cpus);
  if (bound == policy) GTEST_SKIP() << "the kernel does not let this process bind memory";
  EXPECT_EQ(bound, "bind:" + std::to_string(node));
}

TEST_F(Numa, ANodeThatDoesNotExistIsBadInput) {
  EXPECT_THROW(NumaBinding{4000}, InputError);
  EXPECT_THROW(NumaBinding{-1}, InputError);
}

}  // namespace
}  // namespace gpuvet::machine
