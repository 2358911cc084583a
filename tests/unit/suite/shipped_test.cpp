#include "protocol/parameters.hpp"
#include "unit/suite/support.hpp"

namespace gpuvet::suite::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

std::vector<BenchmarkSpec> catalogue_of(const std::vector<std::string>& names) {
  std::vector<BenchmarkSpec> all;
  for (const std::string& name : names) add_common_parameters(all.emplace_back(BenchmarkSpec{.name = name}));
  return all;
}

TEST(BuiltInSuites, DefaultCoversEveryGpuAndTakesHostLinksInTurn) {
  const std::vector<std::string> names = {
      "gemm-flops", "cublaslt-gemm", "tensor-flops",          "gpu-stream", "kernel-launch",
      "mem-bw",     "gpu-copy-bw",   "nvbandwidth",           "gpu-exact",  "gpu-memtest",
      "gpu-burn",   "cpu-stream",    "cpu-memory-bw-latency", "cpu-hpl"};
  const Suite suite = load_suite(find_suite("default"), {}, catalogue_of(names));
  EXPECT_EQ(keys_of(suite), names);
  EXPECT_THAT(suite.warnings, IsEmpty());
  std::vector<std::size_t> jobs;
  for (const Stage& stage : plan_suite(suite, machine_with(8))) {
    jobs.push_back(stage.jobs.size());
    EXPECT_EQ(stage.order == Order::in_turn, stage.jobs.at(0).key == "mem-bw");
    EXPECT_TRUE(stage.jobs.at(0).timeout_s.has_value());
  }
  EXPECT_THAT(jobs, ElementsAre(8, 8, 8, 1, 8, 8, 1, 1, 8, 8, 1, 1, 1, 1));
}

TEST(BuiltInSuites, HostRunsTheCpuBenchmarks) {
  const std::vector<std::string> names = {"cpu-stream", "cpu-memory-bw-latency", "cpu-hpl"};
  EXPECT_EQ(keys_of(load_suite(find_suite("host"), {}, catalogue_of(names))), names);
}

TEST(BuiltInSuites, OtherNamesArePathsOrErrors) {
  const std::string path = GPUVET_SOURCE_DIR "/suites/host.yaml";
  EXPECT_EQ(find_suite(path), path);
  EXPECT_THAT(error_of([] { find_suite("hots"); }),
              testing::StartsWith("unknown suite or file 'hots'; did you mean 'host'? The built-in suites are "));
  EXPECT_EQ(error_of([] { find_suite("no/such.yaml"); }), "no/such.yaml: no such file");
}

TEST(SuperBenchConfigs, AllLoadExceptTheOneWithAnUndefinedAlias) {
  const fs::path folder = GPUVET_SOURCE_DIR "/../shared/compat/superbench/configs";
  if (!fs::exists(folder)) GTEST_SKIP() << folder << " is absent";
  // Each config also names benchmarks that gpuvet lacks, so one that it has is added and chosen.
  const std::vector<std::string> overrides = {"superbench.benchmarks.copy={}", "superbench.enable=copy"};
  int loaded = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    if (file.path().extension() != ".yaml") continue;
    SCOPED_TRACE(file.path());
    if (file.path().filename() == "azure_ndv5.yaml") {
      EXPECT_THAT(error_of([&] { load_suite(file.path(), overrides, catalogue()); }),
                  StartsWith(file.path().string() + ":95: the alias '*default_timeout' has no anchor"));
      continue;
    }
    const Suite suite = load_suite(file.path(), overrides, catalogue());
    EXPECT_THAT(suite.warnings, Each(Not(HasSubstr("unknown key"))));
    EXPECT_EQ(load(suite.resolved_yaml).resolved_yaml, suite.resolved_yaml);
    ++loaded;
  }
  EXPECT_EQ(loaded, 9);
}

TEST(SuperBenchConfigs, DefaultPlansItsLocalModes) {
  const fs::path path = GPUVET_SOURCE_DIR "/../shared/compat/superbench/configs/default.yaml";
  if (!fs::exists(path)) GTEST_SKIP() << path << " is absent";
  const Suite suite =
      load_suite(path, {"superbench.enable=[kernel-launch,mem-bw]"}, catalogue_of({"kernel-launch", "mem-bw"}));
  const Round round = plan_suite(suite, machine_with(8));
  ASSERT_EQ(round.size(), 2);
  EXPECT_EQ(round[0].order, Order::in_turn);
  EXPECT_EQ(round[0].jobs.at(5).prefix, "CUDA_VISIBLE_DEVICES=5 numactl -N $((5/2))");
  EXPECT_EQ(round[1].order, Order::together);
  EXPECT_EQ(round[1].jobs.at(7).folder, "benchmarks/kernel-launch/rank7");
}

}  // namespace
}  // namespace gpuvet::suite::test
