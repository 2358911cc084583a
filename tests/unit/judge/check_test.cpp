#include "judge/check.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "judge/limits.hpp"
#include "results/append_file.hpp"
#include "results/load.hpp"
#include "results/run_folder.hpp"

namespace gpuvet::judge {
namespace {

using testing::HasSubstr;

/// A check on a clock of its own, so that what fits a budget does not depend on the load of the testing machine.
class TimedCheck {
 public:
  TimedCheck(int gpus, double budget_s) {
    setup.budget = Seconds(budget_s);
    setup.reference = Json::parse(read_user_text(GPUVET_SOURCE_DIR "/data/reference.json", mib));
    for (int index = 0; index < gpus; ++index) {
      node.inventory.gpus.push_back({.uuid = fmt::format("GPU-{}", index),
                                     .name = "NVIDIA H100 80GB HBM3",
                                     .index = index,
                                     .sm_count = 132,
                                     .max_sm_clock_mhz = 1980,
                                     .max_memory_clock_mhz = 2619,
                                     .memory_bus_bits = 5120,
                                     .card_link = {5, 16}});
    }
  }

  Verdict run() {
    std::vector<BenchmarkSpec> catalogue;
    catalogue.reserve(tests_.size());
    for (const auto& test : tests_) {
      catalogue.push_back({.name = test.benchmark(), .parameters = {{.name = "max_time"}}});
    }
    while (now < setup.budget.count()) {
      const Round round = next_check_round(setup, check_tests(), catalogue, node, setup.budget - Seconds(now));
      if (round.empty()) break;
      for (const Stage& stage : round) run_stage(stage);
      rounds.push_back(round);
    }
    return judge_check(setup, results::with_disagreements(node));
  }

  bool ran(const std::string& key) const {
    return std::ranges::any_of(node.jobs, [&](const auto& job) { return job.job.key == key && !job.figures.empty(); });
  }

  CheckSetup setup{.libraries = {"libcublasLt.so.13"}};
  double start_s = 0.4;
  /// By gauge, for GPU 0.
  std::map<std::string, double> share_of_limit;
  /// The test in which GPU 0 hangs.
  std::string hangs_in;

  double now = 0;
  results::NodeResults node{.inventory = {.node = "n1"}};
  std::vector<Round> rounds;
  /// By the job's folder.
  std::map<std::string, std::vector<Event>> events;

 private:
  void run_stage(const Stage& stage) {
    const double launched = now;
    for (const PlannedJob& job : stage.jobs) {
      const CheckTest& test = *std::ranges::find_if(
          tests_, [&](const CheckTest& one) { return job.key == one.key || job.key == one.key_again(); });
      const double ready = launched + (test.scope == Scope::host ? 0 : start_s);
      const double go = stage.order == Order::together ? ready : std::max(ready, now);
      const double limit = std::min(setup.budget.count(), launched + (go - ready) + job.timeout_s.value_or(0));
      const double done = go + work_s(test, job);

      std::vector<Event>& written = events[job.folder] = {Launched{launched}};
      if (ready < limit) written.emplace_back(Ready{ready});
      if (done <= limit) add_figures(written, test, job);
      written.emplace_back(done <= limit ? Closed{done} : Closed{limit, Ending::timed_out, 124});
      node.jobs.push_back(results::collect(job, written));
      now = std::max(now, std::min(done, limit));
    }
  }

  double work_s(const CheckTest& test, const PlannedJob& job) const {
    double work = test.least_work > Seconds(0) ? job.parameters.at("max_time").get<double>() : test.work.count();
    if (test.scope == Scope::all_gpus) work *= static_cast<double>(node.inventory.gpus.size());
    return job.key == hangs_in && job.device == "GPU-0" ? 1e6 : work;
  }

  void add_figures(std::vector<Event>& written, const CheckTest& test, const PlannedJob& job) const {
    const std::map<Part, std::string> units{
        {Part::compute, "TFLOPS"}, {Part::sm, "%"}, {Part::launch, "ms"}, {Part::coverage, "%"}};
    for (const std::string& uuid : subjects_of(test, node.inventory)) {
      if (!is_given(job, uuid)) continue;
      for (const Gauge& gauge : test.gauges) {
        Figure figure{.metric = gauge.metric,
                      .value = 0.01,
                      .unit = units.contains(gauge.part) ? units.at(gauge.part) : "GB/s",
                      .device = uuid};
        if (const machine::Gpu* gpu = node.inventory.find_gpu(uuid)) {
          const auto limit = limit_of(gauge, figure, *gpu, expectation_for(setup.reference, *gpu, setup.libraries));
          const bool is_set = gpu->index == 0 && share_of_limit.contains(gauge.id);
          if (limit) figure.value = *limit * (is_set ? share_of_limit.at(gauge.id) : 0.95);
        }
        written.emplace_back(figure);
      }
    }
  }

  std::vector<CheckTest> tests_ = check_tests();
};

Finding finding_of(const Verdict& verdict, const std::string& check) {
  const auto found = std::ranges::find(verdict.findings, check, &Finding::check);
  if (found == verdict.findings.end()) throw std::logic_error("no finding about " + check);
  return *found;
}

/// The passive readings, of which these runs have none, have tests of their own.
Status worst_of_the_tests(const Verdict& verdict) {
  Status worst = Status::pass;
  for (const Finding& finding : verdict.findings) {
    const auto is_about = [&](const CheckTest& test) { return finding.check.starts_with(test.key); };
    if (finding.status != Status::unchecked && std::ranges::any_of(check_tests(), is_about)) {
      worst = std::max(worst, finding.status);
    }
  }
  return worst;
}

TEST(Check, EightGpusThatAreSlowToStartGetASustainedTestAndASecondOneInTheDefaultBudget) {
  TimedCheck check(8, CheckSetup{}.budget.count());
  check.start_s = 2;
  check.share_of_limit["tensor_sustained"] = 0.61;
  EXPECT_EQ(finding_of(check.run(), "tensor-flops:sustained/sustained_flops").status, Status::fail);
}

TEST(Check, TenSecondsAreEnoughToFailTheSustainedRateOfOneGpu) {
  TimedCheck check(1, 10);
  check.share_of_limit["tensor_sustained"] = 0.61;
  EXPECT_EQ(finding_of(check.run(), "tensor-flops:sustained/sustained_flops").status, Status::fail);
}

TEST(Check, AtAnyBudgetAHealthyGpuPassesOnceItsEssentialsAreMeasuredAndASlowOneNeverDoes) {
  for (double budget_s : {0.3, 1.0, 2.0, 2.9, 3.1, 4.0, 5.0, 7.0, 10.0, 14.0, 20.0, 30.0}) {
    SCOPED_TRACE(budget_s);
    TimedCheck healthy(1, budget_s);
    const Status status = worst_of_the_tests(healthy.run());
    const bool measured =
        std::ranges::all_of(check_tests(), [&](const auto& test) { return !test.essential || healthy.ran(test.key); });
    EXPECT_EQ(status, measured ? Status::pass : Status::error);

    TimedCheck slow(1, budget_s);
    slow.share_of_limit["memory_read"] = 0.5;
    const Status slow_status = worst_of_the_tests(slow.run());
    EXPECT_EQ(slow_status, slow.ran("gpu-stream:again") ? Status::fail : Status::error);
  }
}

TEST(Check, ATestThatTheDeadlineCutsShortIsLeftOutAndOneThatHangsIsAnError) {
  const std::string key = "tensor-flops:sustained";
  TimedCheck unhurried(1, 30);
  unhurried.hangs_in = key;
  EXPECT_EQ(finding_of(unhurried.run(), key).code, "timeout");

  TimedCheck hurried(1, 30);
  hurried.run();
  const auto job = std::ranges::find(hurried.node.jobs, key, [](const auto& result) { return result.job.key; });
  const Closed at_deadline{job->ready.value_or(Ready{}).time.value_or(0) + 5, Ending::timed_out, 124};
  *job = results::collect(job->job, {job->launched.value_or(Launched{}), job->ready.value_or(Ready{}), at_deadline});
  EXPECT_EQ(finding_of(judge_check(hurried.setup, results::with_disagreements(hurried.node)), key).code, "left-out");
}

TEST(Check, AGpuThatHangsIsGivenAsTheReasonWhyPeersWereNotMeasured) {
  for (const int gpus : {2, 3}) {
    TimedCheck check(gpus, 60);
    check.hangs_in = "gpu-stream";
    const Verdict verdict = check.run();
    EXPECT_EQ(std::ranges::count_if(verdict.findings,
                                    [](const Finding& finding) {
                                      return finding.check == "gpu-copy-bw" &&
                                             finding.cause.starts_with("gpu-stream had already run out of time");
                                    }),
              gpus == 2 ? 2 : 1);
    EXPECT_EQ(check.ran("gpu-copy-bw"), gpus == 3);
  }
}

TEST(Check, AnotherReleaseOfCublasLtHasALooserFloorAndTheFindingSaysSo) {
  TimedCheck check(1, 30);
  check.setup.libraries = {"libcublasLt.so.12"};
  check.share_of_limit["bf16_burst"] = 0.6;
  const Finding gemm = finding_of(check.run(), "gemm-flops:bf16/bf16_tc_burst_flops");
  EXPECT_EQ(gemm.status, Status::pass);
  EXPECT_THAT(gemm.message, HasSubstr("measured only with libcublasLt.so.13"));
}

TEST(Check, TheVerdictCanBeMadeAgainFromTheRunFolder) {
  TimedCheck check(2, 20);
  check.setup.expect_gpus = 3;
  check.setup.unavailable["cpu-hpl"] = "it was not built";
  check.share_of_limit = {{"memory_copy", 0.8}, {"bf16_burst", 0.6}};
  const Verdict verdict = check.run();
  ASSERT_EQ(finding_of(verdict, "gpu-stream/STREAM_COPY_*_bw").code, "memory-slow");

  const fs::path root = fs::path(testing::TempDir()) / fmt::format("gpuvet-check-{}", ::getpid());
  const results::RunRecord record{
      .command = "check", .options = to_json(check.setup), .node = "n1", .rounds = check.rounds};
  results::RunFolder::create(root, record);
  write_by_rename(record.node_folder(root) / "inventory.json", dump_json(to_json(check.node.inventory)));
  for (const auto& [folder, events] : check.events) {
    results::AppendFile file(record.node_folder(root) / folder / "events.jsonl");
    for (const Event& event : events) file.append(to_line(event));
  }
  const results::Run run = results::load_run(root);
  fs::remove_all(root);
  EXPECT_EQ(to_json(judge_check(check_setup_from_json(run.record.options), results::with_disagreements(run.node))),
            to_json(verdict));
}

}  // namespace
}  // namespace gpuvet::judge
