#include "workers/cuda/nvbandwidth_cases.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

namespace gpuvet::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;

/// GPU i is on NUMA node 10 + i.
std::vector<Device> machine_with(int gpus) {
  std::vector<Device> devices;
  devices.reserve(static_cast<std::size_t>(gpus));
  for (int i = 0; i < gpus; ++i) devices.push_back({.ordinal = i, .label = i, .numa_node = 10 + i});
  return devices;
}

TestCase case_named(const std::string& name) {
  const auto cases = nvbandwidth_cases();
  const auto found = std::ranges::find(cases, name, &TestCase::name);
  if (found == cases.end()) throw std::invalid_argument("no test case " + name);
  return *found;
}

std::string text_of(const Place& place) {
  if (place.device != nullptr) return std::to_string(place.device->label);
  return place.numa_node ? fmt::format("node{}", *place.numa_node) : "host";
}

/// A line for each cell, with each route as "from>to@worker", in brackets if it is background.
std::vector<std::string> cells(const std::string& name, int gpus, bool near_host = false) {
  const auto devices = machine_with(gpus);
  std::vector<std::string> lines;
  for (const Cell& cell : cells_of(case_named(name), devices, near_host)) {
    std::string& line = lines.emplace_back(cell.position + (cell.summed ? " sum:" : ":"));
    for (const Route& route : cell.routes) {
      const auto text = fmt::format("{}>{}@{}", text_of(route.from), text_of(route.to), route.worker->label);
      line += route.background ? " (" + text + ")" : " " + text;
    }
  }
  return lines;
}

TEST(NvbandwidthCases, NamesAreDistinctAndTellTheEngineAndTheKind) {
  std::set<std::string> names;
  for (const TestCase& test : nvbandwidth_cases()) {
    EXPECT_TRUE(names.insert(test.name).second) << test.name;
    EXPECT_EQ(test.engine == Engine::sm, test.name.ends_with("_sm")) << test.name;
    EXPECT_EQ(test.is_latency, test.name.find("latency") != std::string::npos) << test.name;
  }
  EXPECT_EQ(names.size(), 35U);
}

TEST(NvbandwidthCells, HostCopiesHaveAColumnForEachGpu) {
  EXPECT_THAT(cells("host_to_device_memcpy_ce", 2), ElementsAre("cpu0_gpu0: host>0@0", "cpu0_gpu1: host>1@1"));
  EXPECT_THAT(cells("device_to_host_memcpy_sm", 2), ElementsAre("cpu0_gpu0: 0>host@0", "cpu0_gpu1: 1>host@1"));
}

TEST(NvbandwidthCells, TwoWayHostCopiesMeasureTheNamedDirection) {
  EXPECT_THAT(cells("host_to_device_bidirectional_memcpy_ce", 1), ElementsAre("cpu0_gpu0: host>0@0 (0>host@0)"));
  EXPECT_THAT(cells("device_to_host_bidirectional_memcpy_ce", 1), ElementsAre("cpu0_gpu0: 0>host@0 (host>0@0)"));
}

TEST(NvbandwidthCells, TheOtherGpusLoadTheHostFromTheirOwnNodes) {
  EXPECT_THAT(cells("all_to_host_memcpy_ce", 3, true), Contains("cpu0_gpu1: 1>node11@1 (0>node10@0) (2>node12@2)"));
  EXPECT_THAT(cells("host_to_all_bidirectional_memcpy_sm", 2),
              Contains("cpu0_gpu1: host>1@1 (1>host@1) (host>0@0) (0>host@0)"));
}

TEST(NvbandwidthCells, BetweenPeersTheRowDoesTheWork) {
  EXPECT_THAT(cells("device_to_device_memcpy_read_ce", 2), ElementsAre("gpu0_gpu1: 1>0@0", "gpu1_gpu0: 0>1@1"));
  EXPECT_THAT(cells("device_to_device_memcpy_write_sm", 2), ElementsAre("gpu0_gpu1: 0>1@0", "gpu1_gpu0: 1>0@1"));
  EXPECT_THAT(cells("device_to_device_bidirectional_memcpy_write_ce", 2), Contains("gpu0_gpu1: 0>1@0 1>0@1"));
  EXPECT_EQ(cells("device_to_device_memcpy_read_ce", 8).size(), 56U);
}

TEST(NvbandwidthCells, FansSumTheirRoutes) {
  EXPECT_THAT(cells("all_to_one_write_ce", 3), Contains("gpu0_gpu1 sum: 0>1@0 2>1@2"));
  EXPECT_THAT(cells("all_to_one_read_ce", 3), Contains("gpu0_gpu1 sum: 1>0@0 1>2@2"));
  EXPECT_THAT(cells("one_to_all_write_sm", 3), Contains("gpu0_gpu1 sum: 1>0@1 1>2@1"));
  EXPECT_THAT(cells("one_to_all_read_sm", 3), Contains("gpu0_gpu1 sum: 0>1@1 2>1@1"));
}

TEST(NvbandwidthCells, ALatencyTestsWorkerReadsFromTheFarEnd) {
  EXPECT_THAT(cells("host_device_latency_sm", 1), ElementsAre("cpu0_gpu0: host>0@0"));
  EXPECT_THAT(cells("device_to_device_latency_sm", 2), ElementsAre("gpu0_gpu1: 1>0@0", "gpu1_gpu0: 0>1@1"));
}

TEST(NvbandwidthCells, ALocalCopyStaysOnItsGpu) {
  EXPECT_THAT(cells("device_local_copy", 2), ElementsAre("gpu0_gpu0: 0>0@0", "gpu0_gpu1: 1>1@1"));
}

TEST(NvbandwidthCells, OneGpuHasOnlyTheHostAndLocalTests) {
  for (const TestCase& test : nvbandwidth_cases()) {
    const bool needs_a_peer = test.name.starts_with("device_to_device") || test.name.find("one_") != std::string::npos;
    EXPECT_EQ(cells(test.name, 1).size(), needs_a_peer ? 0U : 1U) << test.name;
  }
}

TEST(NvbandwidthCells, EveryCellHasItsOwnNameAndMeasuresItsOwnGpu) {
  const auto devices = machine_with(4);
  for (const TestCase& test : nvbandwidth_cases()) {
    std::set<std::string> positions;
    for (const Cell& cell : cells_of(test, devices, true)) {
      SCOPED_TRACE(test.name + " " + cell.position);
      EXPECT_TRUE(positions.insert(cell.position).second);
      const Route& measured = cell.routes.at(0);
      EXPECT_FALSE(measured.background);
      EXPECT_THAT((std::vector{measured.from.device, measured.to.device}), Contains(cell.device));
    }
    EXPECT_GE(positions.size(), 4U) << test.name;
  }
}

}  // namespace
}  // namespace gpuvet::gpu
