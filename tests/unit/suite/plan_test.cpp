#include "unit/suite/support.hpp"

namespace gpuvet::suite::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;

/// The mode is on line 6.
Suite gemm_with(const std::string& mode, const std::string& parameters = "") {
  return load(benchmarks(fmt::format("gemm:\n  enable: true\n  modes:\n    - {{name: local, {}}}\n  parameters: {{{}}}",
                                     mode, parameters)));
}

std::vector<std::string> each(const Round& round, std::string PlannedJob::* field) {
  std::vector<std::string> values;
  for (const Stage& stage : round) {
    for (const PlannedJob& job : stage.jobs) values.push_back(job.*field);
  }
  return values;
}

std::string plan_error(const Suite& suite, const machine::Inventory& inventory) {
  return error_of([&] { plan_suite(suite, inventory); });
}

TEST(Plan, LocalModeDefaultsToOneProcessTogether) {
  const Round round = plan_suite(gemm_with(""), machine_with(4));
  EXPECT_THAT(each(round, &PlannedJob::folder), ElementsAre("benchmarks/gemm/rank0"));
  EXPECT_EQ(round.at(0).order, Order::together);
  EXPECT_EQ(round.at(0).jobs.at(0).device, "");
  EXPECT_EQ(round.at(0).jobs.at(0).timeout_s, std::nullopt);
}

TEST(Plan, JobCarriesItsEntryAndMode) {
  const Suite suite = load(benchmarks(R"(gemm:x:
  enable: true
  timeout: 5
  weight: 0.5
  modes:
    - name: local
      proc_num: 2
      parallel: no
      prefix: numactl -N $(({proc_rank}/{proc_num}))
      env: {LEVEL: 5, WHO: '{proc_rank} of {proc_num}', UNSET: null})") +
                           "  env: {LEVEL: 1, BASE: 1.10}");
  const Stage stage = plan_suite(suite, machine_with(0)).at(0);
  EXPECT_EQ(stage.order, Order::in_turn);
  const PlannedJob& job = stage.jobs.at(1);
  EXPECT_EQ(job.key, "gemm:x");
  EXPECT_EQ(job.benchmark, "gemm");
  EXPECT_EQ(job.folder, "benchmarks/gemm:x/rank1");
  EXPECT_EQ(job.prefix, "numactl -N $((1/2))");
  EXPECT_THAT(job.environment, ElementsAre(Pair("BASE", "1.10"), Pair("LEVEL", "5"), Pair("WHO", "1 of 2")));
  EXPECT_EQ(job.timeout_s, 5);
  EXPECT_EQ(job.weight, 0.5);
  EXPECT_EQ(job.parameters["run_count"], 1);
}

TEST(Plan, AutoGivesEachGpuItsOwnJob) {
  const Suite suite = gemm_with("proc_num: auto, prefix: 'MY_CUDA_VISIBLE_DEVICES=1'");
  EXPECT_THAT(each(plan_suite(suite, machine_with(2)), &PlannedJob::device),
              ElementsAre("GPU-aaaa0000", "GPU-bbbb0000"));
  EXPECT_THAT(each(plan_suite(suite, machine_with(0)), &PlannedJob::device), ElementsAre(""));
}

TEST(Plan, AutoLeavesTheChoiceOfGpuToASuiteThatMakesIt) {
  for (const std::string mode :
       {"prefix: 'CUDA_VISIBLE_DEVICES={proc_rank}'", "env: {CUDA_VISIBLE_DEVICES: '{proc_rank}'}"}) {
    const Suite suite = gemm_with("proc_num: auto, " + mode);
    EXPECT_THAT(each(plan_suite(suite, machine_with(2)), &PlannedJob::device), ElementsAre("", ""));
    EXPECT_THAT(plan_warnings(suite, machine_with(2)), IsEmpty());
  }
}

TEST(Plan, AutoWithOneFixedGpuDrawsAWarning) {
  EXPECT_THAT(plan_warnings(gemm_with("proc_num: auto, env: {CUDA_VISIBLE_DEVICES: 0}"), machine_with(2)),
              ElementsAre(HasSubstr("the others go unmeasured")));
}

TEST(Plan, EntryWithNoModesStillRuns) {
  for (const std::string modes : {"", ", modes: []", ", modes: null"}) {
    const Round round = plan_suite(load(benchmarks("copy: {enable: true" + modes + "}")), machine_with(2));
    EXPECT_THAT(each(round, &PlannedJob::device), ElementsAre("GPU-aaaa0000", "GPU-bbbb0000"));
  }
}

TEST(Plan, EarlierLaunchesOfARankGetBakFolders) {
  const Suite suite = load(benchmarks(
      "gemm: {enable: true, modes: [{name: local, proc_num: 2}, {name: local, proc_num: 3}, {name: local}]}"));
  EXPECT_THAT(each(plan_suite(suite, machine_with(0)), &PlannedJob::folder),
              ElementsAre("benchmarks/gemm/rank0.bak1", "benchmarks/gemm/rank1.bak1", "benchmarks/gemm/rank0.bak2",
                          "benchmarks/gemm/rank1", "benchmarks/gemm/rank2", "benchmarks/gemm/rank0"));
}

TEST(Plan, MoreRanksThanGpusIsOnlyAWarning) {
  const Suite suite = gemm_with("proc_num: 8, prefix: 'CUDA_VISIBLE_DEVICES={proc_rank} nice'");
  EXPECT_EQ(plan_suite(suite, machine_with(7)).at(0).jobs.size(), 8);
  EXPECT_THAT(plan_warnings(suite, machine_with(7)),
              ElementsAre(StartsWith("suite.yaml:6: CUDA_VISIBLE_DEVICES goes up to GPU 7")));
  EXPECT_THAT(plan_warnings(suite, machine_with(8)), IsEmpty());
}

TEST(Plan, StartOfAUuidIsCompletedAndAnIndexKept) {
  const Suite suite = load(benchmarks("stream: {enable: true, parameters: {devices: [GPU-B, 0, 0]}}"));
  EXPECT_EQ(plan_suite(suite, machine_with(2)).at(0).jobs.at(0).parameters["devices"].dump(),
            R"(["GPU-bbbb0000","0","0"])");
  EXPECT_EQ(plan_suite(gemm_with("", "device: GPU-a"), machine_with(2)).at(0).jobs.at(0).parameters["device"],
            "GPU-aaaa0000");
}

TEST(Plan, UnknownDeviceNamesItsLineAndTheNearest) {
  const auto error = [](const std::string& device) {
    return plan_error(gemm_with("proc_num: 2", "device: " + device), machine_with(3));
  };
  EXPECT_EQ(error("GPU-bbx"), "suite.yaml:7: unknown device 'GPU-bbx'; did you mean 'GPU-bbbb0000'?");
  EXPECT_THAT(error("3"), StartsWith("suite.yaml:7: unknown device '3'; did you mean '2'?"));
  EXPECT_THAT(error("-1"), StartsWith("suite.yaml:7: unknown device '-1'; did you mean '0'?"));
  EXPECT_THAT(error("GPU-"), HasSubstr("fits both GPU-aaaa0000 and GPU-bbbb0000"));
}

TEST(Plan, DeviceThatIsPresentButNotOursSaysWhy) {
  machine::Inventory inventory = machine_with(1);
  inventory.absent.push_back({.uuid = "GPU-ffff0000", .detail = "it is bound to vfio-pci"});
  EXPECT_THAT(plan_error(gemm_with("", "device: GPU-ffff"), inventory), HasSubstr("it is bound to vfio-pci"));
}

TEST(Plan, DeviceThatAutoWouldHideIsRefused) {
  EXPECT_THAT(plan_error(gemm_with("proc_num: auto", "device: 1"), machine_with(2)), HasSubstr("set 'proc_num: 1'"));
  EXPECT_EQ(plan_suite(gemm_with("proc_num: auto", "device: 0"), machine_with(2)).at(0).jobs.size(), 2);
}

TEST(Plan, UnknownUuidInVisibleDevicesIsRefused) {
  const std::string message = ": unknown device 'GPU-bbbb0001'; did you mean 'GPU-bbbb0000'?";
  EXPECT_EQ(plan_error(gemm_with("env: {CUDA_VISIBLE_DEVICES: 'GPU-aaaa,GPU-bbbb0001'}"), machine_with(2)),
            "suite.yaml:6" + message);
  EXPECT_EQ(plan_error(gemm_with("prefix: CUDA_VISIBLE_DEVICES=GPU-bbbb0001 nice"), machine_with(2)),
            "suite.yaml:6" + message);
  const Suite suite = load(benchmarks("gemm: {enable: true}") + "  env: {CUDA_VISIBLE_DEVICES: GPU-bbbb0001}");
  EXPECT_EQ(plan_error(suite, machine_with(2)), "suite.yaml:4" + message);
  EXPECT_EQ(error_of([&] { plan_exec(suite, machine_with(2), 0); }), "suite.yaml:4" + message);
}

TEST(Plan, DevicesAreLeftToTheLauncherWhereThereIsNoGpu) {
  const Suite suite = gemm_with("env: {CUDA_VISIBLE_DEVICES: GPU-x}", "device: 5");
  EXPECT_EQ(plan_suite(suite, machine_with(0)).at(0).jobs.at(0).parameters["device"], "5");
}

TEST(Plan, ExecIgnoresModesAndTimeout) {
  const Suite suite = load(benchmarks(
                               R"(gemm: {enable: true, timeout: 5, modes: [{name: local, proc_num: 8, prefix: x}]}
copy: {enable: true})") + "  env: {A: b}");
  const Round round = plan_exec(suite, machine_with(4), 3);
  EXPECT_THAT(each(round, &PlannedJob::folder), ElementsAre("benchmarks/gemm/rank3", "benchmarks/copy/rank3"));
  EXPECT_THAT(each(round, &PlannedJob::prefix), Each(""));
  EXPECT_THAT(each(round, &PlannedJob::device), Each(""));
  const PlannedJob& job = round.at(0).jobs.at(0);
  EXPECT_EQ(job.rank, 3);
  EXPECT_EQ(job.timeout_s, std::nullopt);
  EXPECT_THAT(job.environment, ElementsAre(Pair("A", "b")));
}

}  // namespace
}  // namespace gpuvet::suite::test
