#include "machine/host_limits.hpp"

#include <gtest/gtest.h>

#include "staging.hpp"

namespace gpuvet::machine {
namespace {

class CpuLimit : public StagedMachine {
 protected:
  void SetUp() override {
    StagedMachine::SetUp();
    if (usable_cpus() < 2) GTEST_SKIP() << "a quota cannot show on one CPU";
  }
};

TEST_F(CpuLimit, AnAncestorsQuotaCountsInV2) {
  write("proc/self/cgroup", "0::/slurm/job:7/step");
  write("sys/fs/cgroup/slurm/job:7/cpu.max", "150000 100000");
  write("sys/fs/cgroup/slurm/job:7/step/cpu.max", "max 100000");
  EXPECT_EQ(usable_cpus(), 1);
}

TEST_F(CpuLimit, AQuotaCountsInV1) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(usable_cpus(), 1);
}

TEST_F(CpuLimit, AFractionOfACpuIsOne) {
  write("sys/fs/cgroup/cpu.max", "10000 100000");
  EXPECT_EQ(usable_cpus(), 1);
}

TEST_F(CpuLimit, LooseAndForeignQuotasChangeNothing) {
  const int unlimited = usable_cpus();
  write("proc/self/cgroup", "1:cpu:/\n0::/ours");
  write("sys/fs/cgroup/ours/cpu.max", "9000000000 100000");
  write("sys/fs/cgroup/theirs/cpu.max", "100000 100000");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(usable_cpus(), unlimited);
}

using MemoryLimit = StagedMachine;

TEST_F(MemoryLimit, IsUnknownWhenNothingCanBeRead) {
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(usable_memory_bytes(), std::nullopt);
}

TEST_F(MemoryLimit, IsWhatTheKernelHasAvailableUnderALooserCgroup) {
  write("proc/meminfo", "MemTotal:  900 kB\nMemAvailable:     100 kB");
  write("sys/fs/cgroup/memory.max", "500000");
  EXPECT_EQ(usable_memory_bytes(), 102400U);
}

TEST_F(MemoryLimit, CountsFileCacheAsFreeInV2) {
  write("proc/meminfo", "MemAvailable: 100 kB");
  write("proc/self/cgroup", "0::/pod/box");
  write("sys/fs/cgroup/pod/memory.max", "9000");
  write("sys/fs/cgroup/pod/memory.current", "8000");
  write("sys/fs/cgroup/pod/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 1000");
  write("sys/fs/cgroup/pod/box/memory.max", "max");
  EXPECT_EQ(usable_memory_bytes(), 4000U);
}

TEST_F(MemoryLimit, IsFoundAtTheMountInAV1Container) {
  write("proc/self/cgroup", "7:memory:/docker/abc");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500");
  EXPECT_EQ(usable_memory_bytes(), 6500U);
}

TEST_F(MemoryLimit, IsZeroPastTheThrottlingMark) {
  write("sys/fs/cgroup/memory.max", "9000");
  write("sys/fs/cgroup/memory.high", "1000");
  write("sys/fs/cgroup/memory.current", "1200");
  EXPECT_EQ(usable_memory_bytes(), 0U);
}

}  // namespace
}  // namespace gpuvet::machine
