#include <gmock/gmock.h>

#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "unit/sharing/staged_sweep.hpp"

namespace gpuvet::sharing {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr auto mig = SharingMethod::mig;
constexpr auto sm = SharingMethod::sm;

judge::Finding finding(const StagedSweep& sweep, const std::string& code) {
  const auto findings = sweep.advice().verdict.findings;
  const auto found = std::ranges::find(findings, code, &judge::Finding::code);
  return found == findings.end() ? judge::Finding{} : *found;
}

TEST(SweepRecord, ComesBackFromItsJson) {
  StagedSweep sweep;
  sweep.record.target = Slo{99.9, 0.25};
  sweep.add(mps(4), {}, sweep.add(halves(mig), {}));
  sweep.record.jobs[0].voided = "a client did not attach";
  sweep.record.gpus.push_back({""});
  sweep.record.left_out = {{"GPU-a", halves(sm, 3), "only 2 fit"}};
  sweep.record.problems = {"Not restored."};
  EXPECT_EQ(results::sweep_record_from_json(*parse_json(dump_json(to_json(sweep.record)))), sweep.record);
}

TEST(SweepRecord, NamesWhatIsDamaged) {
  StagedSweep sweep;
  sweep.add(undivided, {});
  sweep.add(undivided, {});
  for (const auto& [place, value, words] : std::vector<std::tuple<std::string, Json, std::string>>{
           {"/jobs/0/layout/tenants", 0, "'tenants' is 0"},
           {"/jobs/0/layout/per_gpu", 1e12, "'per_gpu' is 1000000000000"},
           {"/jobs/0/layout/method", "mog", "did you mean 'mig'"},
           {"/jobs/1/key", "job1", "'job1' twice"},
           {"/jobs/0/model", 3, "bad record of a sweep"},
           {"/slo", "soon", "latency target 'soon'"}}) {
    Json options = to_json(sweep.record);
    options[Json::json_pointer(place)] = value;
    EXPECT_THAT([&] { results::sweep_record_from_json(options); },
                testing::ThrowsMessage<InputError>(HasSubstr(words)));
  }
}

TEST(Recommendation, IsTheMostGoodputThatMeetsTheTarget) {
  StagedSweep sweep;
  sweep.add(undivided, {{1, 500, 2}, {8, 1000, 9}});
  sweep.add(halves(mig), {{1, 700, 3}, {8, 1500, 12}, {64, 9000, 21}});
  EXPECT_EQ(sweep.made().headline, "MIG 3g.40gb x2 with batch 8: 1500 samples/s");
  EXPECT_THAT(sweep.made().setup.commands,
              ElementsAre("gpuvet partition create --gpu GPU-a 3g.40gb 3g.40gb --replace --yes"));
  EXPECT_THAT(sweep.notes(), HasSubstr("Next best: undivided with batch 8"));
  EXPECT_EQ(sweep.exit_code(), ExitCode::ok);
}

TEST(Recommendation, IsMadeForEachGpuModelAndLength) {
  StagedSweep sweep;
  sweep.add(undivided, {{1, 500, 2}});
  sweep.next.gpu = "GPU-b";
  sweep.add(halves(mig), {{1, 100, 2}});
  sweep.next.model = "bert-base";
  sweep.add(undivided, {{1, 50, 2, 1000, 64}, {1, 30, 2, 1000, 128}, {8, 90, 9, 1000, 64}, {8, 60, 30, 1000, 128}});
  std::vector<std::string> lines;
  for (const auto& one : sweep.advice().recommendations) {
    lines.push_back(case_name(sweep.record, one.ranking.subject) + ": " + one.headline);
  }
  EXPECT_THAT(lines, ElementsAre(HasSubstr("resnet50 blocking-inference on GPU 0: undivided"),
                                 HasSubstr("on GPU 1: MIG"), HasSubstr("length 64 on GPU 1: undivided with batch 8"),
                                 HasSubstr("length 128 on GPU 1: undivided with batch 1")));
  EXPECT_EQ(sweep.wanted().size(), 4);
}

TEST(Recommendation, GivesANearTieToTheSimplerLayoutAndTheSmallerBatch) {
  StagedSweep sweep;
  sweep.add(halves(mig), {{8, 1040, 9}});
  sweep.add(undivided, {{4, 980, 5}, {8, 1000, 9}, {16, 1010, 18}});
  EXPECT_EQ(sweep.made().headline, "undivided with batch 8: 1000 samples/s");
  EXPECT_THAT(sweep.notes(), HasSubstr("4.0% more, which is a tie"));
  EXPECT_THAT(sweep.made().setup.text, HasSubstr("nothing to create"));
  EXPECT_THAT(sweep.made().setup.commands, IsEmpty());
}

TEST(Recommendation, OfMpsHasTheDaemonAndTheClientsShares) {
  StagedSweep sweep;
  sweep.add(mps(4), {{8, 2000, 9}});
  sweep.add(time_sliced(4), {{8, 1000, 19}});
  const auto setup = sweep.made().setup;
  EXPECT_THAT(setup.commands.back(), testing::EndsWith("nvidia-cuda-mps-control -d"));
  EXPECT_THAT(setup.commands.back(), HasSubstr("CUDA_MPS_PIPE_DIRECTORY=/tmp/mps-GPU-a "));
  EXPECT_EQ(setup.environment_line(),
            "CUDA_VISIBLE_DEVICES=GPU-a CUDA_MPS_PIPE_DIRECTORY=/tmp/mps-GPU-a CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25 "
            "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT=" +
                shell_quote("0=19968M"));
}

TEST(Recommendation, KeepsOddNamesOneWordOfItsCommand) {
  SweepLayout layout = halves(mig, 1);
  layout.partition.profile = "a'; b $(c)";
  EXPECT_THAT(split_shell_words(setup_of("x y", layout).commands.at(0)),
              ElementsAre("gpuvet", "partition", "create", "--gpu", "x y", "a'; b $(c)", "--replace", "--yes"));
}

TEST(Estimate, OfMigComesFromSmPartitionsUntilMigIsMeasured) {
  StagedSweep sweep;
  sweep.add(undivided, {{8, 1000, 9}});
  sweep.add(halves(sm), {{8, 1790, 12}}, sweep.add(halves(sm), {{8, 1800, 12}}));
  sweep.add_interference(halves(sm), 12, 19);
  EXPECT_EQ(sweep.made().headline, "MIG 3g.40gb x2 with batch 8: 1800 samples/s (estimate)");
  EXPECT_THAT(sweep.notes(), HasSubstr("Confirmed by a second run of SM partition like 3g.40gb x2"));
  EXPECT_THAT(sweep.notes(), HasSubstr("With batch 8 on SM partitions, a heavy neighbour"));
  EXPECT_THAT(sweep.notes(), HasSubstr("measured on SM partitions"));
  const Json document = to_json(sweep.advice());
  EXPECT_EQ(document["recommendations"][0]["choice"]["estimate"], Json({"sm-partitions"}));
  EXPECT_EQ(document["points"][1]["layout"], "SM partition like 3g.40gb x2");

  sweep.add(halves(mig), {{8, 1700, 25}});
  EXPECT_EQ(sweep.made().layout, undivided);
}

TEST(Estimate, IsNotOfMigWhereNoSlicesMatch) {
  for (const SweepLayout& layout : {SweepLayout{sm, {.sm_count = 16}, 4}, halves(sm, 3)}) {
    StagedSweep sweep;
    sweep.add(layout, {{8, 1800, 12}});
    EXPECT_EQ(sweep.made().layout, layout);
    EXPECT_THAT(sweep.made().setup.commands, IsEmpty());
  }
}

TEST(Estimate, ScaledUpIsRecommendedOnlyIfNothingMeasuredWillDo) {
  StagedSweep sweep;
  sweep.add(halves(mig, 1), {{8, 900, 12}});
  EXPECT_EQ(sweep.made().headline, "MIG 3g.40gb x2 with batch 8: 1800 samples/s (estimate)");
  EXPECT_THAT(sweep.notes(), HasSubstr("scaled up from 1 tenant"));
  sweep.add(mps(1), {{8, 100, 12}});
  EXPECT_THAT(sweep.notes(), HasSubstr("MPS 25% x4 with batch 8, at 400.0 samples/s. That is an estimate too."));

  sweep.add(undivided, {{8, 1000, 9}});
  EXPECT_EQ(sweep.made().layout, undivided);
  EXPECT_THAT(sweep.notes(), HasSubstr("might give 1800 samples/s"));
}

TEST(Estimate, IsMeasuredWithTheGpuFullAndThenConfirmed) {
  StagedSweep sweep;
  sweep.add(undivided, {{8, 1000, 9}});
  const auto alone =
      sweep.add(halves(mig, 1), {{1, 300, 4}, {2, 400, 5}, {4, 700, 7}, {8, 900, 12}, {16, 990, 19}, {32, 1100, 35}});
  ASSERT_EQ(sweep.wanted().at(0).key, alone);
  EXPECT_EQ(sweep.wanted()[0].tenants, 2);
  EXPECT_THAT(sweep.wanted()[0].batch_sizes, ElementsAre(1, 4, 8, 16));

  const auto full = sweep.add(halves(mig), {{8, 1600, 14}, {16, 1700, 22}}, alone);
  EXPECT_EQ(sweep.made().headline, "MIG 3g.40gb x2 with batch 8: 1600 samples/s");
  EXPECT_EQ(sweep.wanted().at(0).key, full);

  sweep.add(halves(mig), {{8, 1580, 14}}, full);
  EXPECT_EQ(sweep.made().choice->confirmation, Confirmation::confirmed);
  EXPECT_THAT(sweep.wanted(), IsEmpty());
}

TEST(Estimate, FallsBackToItsOwnTenantsWhenTheFullGpuMisses) {
  StagedSweep sweep;
  sweep.add(mps(2), {{8, 900, 12}});
  sweep.add(mps(4), {{8, 1200, 26}});
  EXPECT_EQ(sweep.made().headline, "MPS 25% x2 with batch 8: 900.0 samples/s");
}

TEST(Estimate, ThatCannotBeMeasuredIsNotAskedForAgain) {
  StagedSweep sweep;
  const auto whole = sweep.add(undivided, {{8, 1000, 9}});
  sweep.add(halves(mig), {}, sweep.add(halves(mig, 1), {{8, 900, 12}}));
  sweep.crash();
  EXPECT_EQ(sweep.wanted().at(0).key, whole);
}

TEST(Confirmation, ThatMissesRulesOutThePointAndTurnsToTheRunnerUp) {
  StagedSweep sweep;
  const auto whole = sweep.add(undivided, {{8, 1000, 9}});
  const auto split = sweep.add(halves(mig), {{8, 1500, 19}});
  EXPECT_THAT(sweep.notes(), HasSubstr("Not confirmed"));
  sweep.add(halves(mig), {{8, 1500, 23}}, split);
  EXPECT_EQ(sweep.made().layout, undivided);
  EXPECT_THAT(sweep.notes(), HasSubstr("ruled out: a second run had a p99 of 23.00 ms"));
  EXPECT_EQ(sweep.wanted().at(0).key, whole);

  sweep.add(undivided, {{8, 1000, 21}}, whole);
  EXPECT_EQ(sweep.made().outcome, Outcome::unmet);
  EXPECT_THAT(sweep.wanted(), IsEmpty());
}

TEST(Confirmation, WithLessGoodputCountsAtTheLowerFigure) {
  for (const auto& [again, headline] : {std::pair{1200, "x2 with batch 8: 1200"}, {900, "undivided"}}) {
    StagedSweep sweep;
    sweep.add(undivided, {{8, 1000, 9}});
    sweep.add(halves(mig), {{8, static_cast<double>(again), 12}}, sweep.add(halves(mig), {{8, 1500, 12}}));
    EXPECT_THAT(sweep.made().headline, HasSubstr(headline));
    EXPECT_NE(sweep.made().choice->confirmation, Confirmation::confirmed);
  }
}

TEST(Confirmation, ThatCrashedConfirmsNothingAndOnlyAtItsOwnLength) {
  StagedSweep sweep;
  sweep.add(undivided, {{8, 1000, 9, 1000, 64}},
            sweep.add(undivided, {{8, 1000, 9, 1000, 64}, {8, 500, 18, 1000, 128}}));
  sweep.node.jobs.back().job.parameters["seq_len"] = {64};
  sweep.crash();
  EXPECT_THAT(sweep.notes(), HasSubstr("the second run does not count: it died"));
  EXPECT_EQ(sweep.exit_code(), ExitCode::incomplete);
  ASSERT_EQ(sweep.wanted().size(), 1);
  EXPECT_EQ(sweep.wanted()[0].seq_len, 128);
}

TEST(Confirmation, OfASearchKeepsClearOfTheEdgeAndStepsDownOnce) {
  StagedSweep sweep;
  sweep.next.workload = "serving";
  const auto key = sweep.add(mps(4), {{8, 4000, 19.9}});
  EXPECT_THAT(sweep.wanted().at(0).rates, ElementsAre(900));
  sweep.add(mps(4), {{8, 3600, 22, 10'000, {}, 900}}, key);
  EXPECT_THAT(sweep.wanted().at(0).rates, ElementsAre(750));

  StagedSweep again = sweep;
  sweep.add(mps(4), {{8, 3000, 15, 10'000, {}, 750}}, key);
  EXPECT_EQ(sweep.made().headline, "MPS 25% x4 with batches up to 8 at 750 requests/s each: 3000 samples/s");
  EXPECT_EQ(sweep.made().choice->confirmation, Confirmation::confirmed);
  again.add(mps(4), {{8, 3000, 21, 10'000, {}, 750}}, key);
  EXPECT_EQ(again.made().outcome, Outcome::unmet);
}

TEST(Confirmation, EndsWhenNothingRepeats) {
  StagedSweep sweep;
  std::vector<Staged> points;
  for (int batch = 1; batch <= 20; ++batch) points.push_back({batch, 1000.0 * batch, 19});
  sweep.add(undivided, points);
  for (int round = 0; round < 4; ++round) {
    const Remeasurement next = sweep.wanted().at(0);
    sweep.add(undivided, {{next.batch_sizes.at(0), 1000, 25}}, next.key);
  }
  EXPECT_THAT(sweep.wanted(), IsEmpty());
  EXPECT_THAT(sweep.notes(), HasSubstr("Not confirmed"));
}

TEST(SpoiltSearch, IsMadeAgainBeforeTheChoiceAndTheBetterStands) {
  for (const auto& [again, layout] : {std::pair{Staged{8, 3000, 19}, mps(4)}, {Staged{8, 20, 19, 20}, undivided}}) {
    StagedSweep sweep;
    sweep.next.workload = "serving";
    sweep.add(undivided, {{1, 500, 19}, {8, 1000, 19}});
    const auto key = sweep.add(mps(4), {{1, 900, 19}, {8, 40, 19, 40}});
    EXPECT_THAT(sweep.notes(), HasSubstr("A stall may have spoilt the search of MPS 25% x4 with batches up to 8,"));
    ASSERT_EQ(sweep.wanted().at(0).key, key);
    EXPECT_THAT(sweep.wanted()[0].batch_sizes, ElementsAre(8));
    EXPECT_THAT(sweep.wanted()[0].rates, IsEmpty());

    sweep.add(mps(4), {again}, key);
    EXPECT_EQ(sweep.made().layout, layout);
    EXPECT_EQ(sweep.made().choice->confirmation, Confirmation::not_run);
    EXPECT_THAT(sweep.notes(), Not(HasSubstr("stall")));
    EXPECT_EQ(sweep.wanted().at(0).rates.size(), 1);
    EXPECT_EQ(to_json(sweep.advice())["points"][3]["set_aside"], layout == mps(4));
    EXPECT_EQ(to_json(sweep.advice())["points"][4]["set_aside"], layout != mps(4));
  }
}

TEST(SpoiltSearch, IsToldFromALayoutThatIsJustSlow) {
  for (const auto& [point, is_spoilt] :
       {std::pair{Staged{.batch = 8, .throughput = 2, .p99 = 300, .requests = 2, .p50 = 300}, true},
        {Staged{.batch = 8, .throughput = 40, .p99 = 35, .requests = 40, .p50 = 30}, false},
        {Staged{8, 100, 19, 10'000}, false},
        {Staged{8, 500, 19, 500}, false}}) {
    StagedSweep sweep;
    sweep.next.workload = "serving";
    sweep.add(undivided, {{8, 1000, 19}});
    const auto key = sweep.add(mps(4), {point});
    EXPECT_EQ(sweep.wanted().at(0).key == key, is_spoilt) << point.throughput;
  }
}

TEST(SpoiltSearch, IsAskedForOnlyOnceAndForAFewLayouts) {
  StagedSweep sweep;
  sweep.next.workload = "serving";
  const Staged stalled{8, 10, 90, 10};
  for (int tenants = 1; tenants <= 5; ++tenants) sweep.add(time_sliced(tenants), {stalled});
  for (int tenants = 1; tenants <= 4; ++tenants) {
    ASSERT_EQ(sweep.wanted().at(0).tenants, tenants);
    sweep.add(time_sliced(tenants), {stalled}, sweep.wanted()[0].key);
    if (tenants == 1) sweep.crash();
  }
  EXPECT_THAT(sweep.wanted(), IsEmpty());
  EXPECT_THAT(sweep.notes(), HasSubstr("spoilt the search of undivided with batches up to 8 and of 1 other point"));
}

TEST(FewRequests, DoNotRuleOutAFasterPointInSilence) {
  for (const auto& [requests, is_told] : {std::pair{20.0, true}, {200.0, false}}) {
    StagedSweep sweep;
    sweep.add(undivided, {{8, 1000, 9}, {64, 2000, 40, requests}});
    EXPECT_EQ(sweep.notes().find("batch 64 gave 1800 samples/s and missed") != std::string::npos, is_told);
  }
}

TEST(FewRequests, AreSaidAndMeasuredForLonger) {
  StagedSweep sweep;
  const auto key = sweep.add(halves(mig), {{8, 1600, 12, 400}});
  EXPECT_THAT(sweep.notes(), HasSubstr("only 200 requests a tenant, and needs 300"));
  EXPECT_DOUBLE_EQ(sweep.wanted().at(0).measure_time_s, 3.8);
  sweep.add(halves(mig), {{8, 1600, 12, 760}}, key);
  EXPECT_THAT(sweep.notes(), Not(HasSubstr("requests a tenant")));
  EXPECT_EQ(requests_needed(99.9), 3000);
}

TEST(Jobs, ThatFailedOrDidNotAttachNeverCount) {
  const std::vector<std::pair<void (*)(StagedSweep&), ExitCode>> mishaps{
      {[](StagedSweep& sweep) { sweep.crash(); }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.record.jobs.back().voided = "a client did not attach"; }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.node.jobs.back().closed.reset(); }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.node.jobs.back().problems = {{4, "no MPS"}}; }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.node.jobs.back().figures = {{"other", 1}}; }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.node.jobs.pop_back(); }, ExitCode::incomplete},
      {[](StagedSweep& sweep) { sweep.node.jobs.back().mismatches = {{"bad"}}; }, ExitCode::failed}};
  for (const auto& [befall, code] : mishaps) {
    StagedSweep sweep;
    sweep.add(undivided, {{8, 1000, 9}});
    sweep.add(mps(4), {{8, 9000, 9}});
    befall(sweep);
    EXPECT_EQ(sweep.advice().measured.points.size(), 1);
    EXPECT_EQ(sweep.made().layout, undivided);
    EXPECT_THAT(sweep.notes(), HasSubstr("leaves out 1 job"));
    EXPECT_EQ(sweep.exit_code(), code);
  }
}

TEST(Jobs, SideBySideWithUnlikeOnesAreShownAndNotRecommended) {
  StagedSweep sweep;
  sweep.next.purpose = SweepPurpose::mixed;
  sweep.add(halves(mig, 1), {{8, 1000, 9}});
  sweep.add(undivided, {{8, 1000, 9}, {64}});
  sweep.add(halves(sm, 1), {{8, 1000, 9}});
  std::vector<std::string> names;
  const Json document = to_json(sweep.advice());
  for (const Json& point : document["points"]) names.push_back(point["layout"]);
  EXPECT_THAT(names, ElementsAre("time slicing among unlike jobs", "time slicing among unlike jobs",
                                 "MIG 3g.40gb among unlike jobs", "SM partition like 3g.40gb x1 alone"));
  EXPECT_THAT(finding(sweep, "model-too-large").message, HasSubstr("too large for time slicing among unlike jobs"));
  EXPECT_THAT(sweep.advice().recommendations, IsEmpty());
  EXPECT_EQ(sweep.exit_code(), ExitCode::ok);
}

TEST(UnmetTarget, NamesTheNearestMissAndWhatToTry) {
  StagedSweep sweep;
  sweep.add(halves(mig), {{4, 700, 31}, {8, 900, 45}});
  sweep.add(mps(4), {{4, 700, 50}});
  EXPECT_EQ(sweep.made().headline, "No layout meets p99=20ms");
  EXPECT_EQ(sweep.notes(),
            "The nearest is MIG 3g.40gb x2 with batch 4, which had a p99 of 31.00 ms. Try a smaller batch, fewer "
            "tenants with more of the GPU each, a lower precision, or a target such as --slo p99=37ms.");
  EXPECT_EQ(sweep.advice().verdict.outcome(), judge::Outcome::warn);
  sweep.record.jobs.back().voided = "the driver refused";
  EXPECT_EQ(sweep.exit_code(), ExitCode::incomplete);
}

TEST(UnmetTarget, IsNotPutDownToLatencyWhenRequestsWereRefused) {
  StagedSweep sweep;
  sweep.next.workload = "serving";
  sweep.add(undivided, {{1, 700, 10, 1000, {}, 1000, 30}});
  EXPECT_THAT(sweep.notes(), HasSubstr("30% of its requests refused. Try a lower rate"));
  EXPECT_THAT(sweep.notes(), Not(HasSubstr("--slo")));
}

TEST(UnmetTarget, NamesAnOverloadThatTheLatencyDoesNotShowYet) {
  StagedSweep sweep;
  sweep.add(undivided, {{1, 700, 10}});
  sweep.node.jobs.back().figures.push_back({"x1_b1_slo_met", 0});
  EXPECT_THAT(sweep.notes(), HasSubstr("10.00 ms but a queue that kept growing"));
}

TEST(Jobs, HaveEachOfTheirNotesToldOnce) {
  StagedSweep sweep;
  for (const SweepLayout& layout : {undivided, mps(4)}) {
    sweep.add(layout, {{1, 700, 10}});
    sweep.node.jobs.back().notes = {"the load came late"};
  }
  EXPECT_THAT(sweep.advice().measured.notes, ElementsAre("resnet50, undivided: the load came late"));
}

TEST(TooLarge, SaysWhereItFits) {
  StagedSweep sweep;
  sweep.add(halves(mig), {{8, 1000, 9}, {64}, {128}});
  sweep.add(undivided, {{64, 2000, 15}});
  EXPECT_EQ(finding(sweep, "model-too-large").message,
            "resnet50 blocking-inference with batch 64 is too large for MIG 3g.40gb x2, which has 39.5 GiB a tenant.");
  EXPECT_EQ(finding(sweep, "model-too-large").action, "Choose what fits: batch 8 there, or undivided for this batch.");
  EXPECT_EQ(sweep.exit_code(), ExitCode::ok);
}

TEST(TooLarge, EverywhereIsIncomplete) {
  StagedSweep sweep;
  sweep.add(halves(mig), {{1}});
  EXPECT_EQ(sweep.made().outcome, Outcome::too_large);
  EXPECT_THAT(finding(sweep, "model-too-large").action, HasSubstr("Try a lower precision"));
  EXPECT_EQ(sweep.exit_code(), ExitCode::incomplete);
}

TEST(Sweep, IsCompleteWithoutALayoutThatCannotBePlacedButNotAfterAProblemOrASignal) {
  StagedSweep sweep;
  sweep.add(undivided, {{8, 1000, 9}});
  sweep.record.left_out = {{"GPU-a", halves(mig, 3), "only 2 fit"}};
  EXPECT_EQ(finding(sweep, "layout-left-out").message, "MIG 3g.40gb x3 was left out: only 2 fit.");
  EXPECT_EQ(sweep.exit_code(), ExitCode::ok);
  EXPECT_EQ(advise(sweep.record, results::with_disagreements(sweep.node), true).verdict.exit_code(false),
            ExitCode::incomplete);
  sweep.record.problems = {"The layout was not restored."};
  EXPECT_EQ(sweep.exit_code(), ExitCode::incomplete);
}

TEST(Sweep, WithoutATargetRecommendsAndRepeatsNothing) {
  StagedSweep sweep;
  sweep.record.target.reset();
  sweep.add(undivided, {{8, 1000, 9}, {64, 2000, 90}});
  EXPECT_THAT(sweep.made().headline, HasSubstr("Most throughput: undivided with batch 64"));
  EXPECT_THAT(to_json(sweep.advice())["recommendations"], IsEmpty());
  EXPECT_THAT(sweep.wanted(), IsEmpty());
}

TEST(Interference, OfTheRecommendedLayoutIsPartOfTheAdvice) {
  StagedSweep sweep;
  sweep.add(mps(4), {{8, 1000, 9}});
  sweep.add_interference(mps(2), 8, 28);
  EXPECT_THAT(sweep.notes(), HasSubstr("from 8.000 to 28.00 ms"));
  EXPECT_EQ(to_json(sweep.advice())["interference"][0]["slowdown"], 3.5);
}

TEST(PointsCsv, LeavesUnreadFiguresEmptyAndTextAsText) {
  StagedSweep sweep;
  sweep.next.model = "=1+1,\"x\"";
  sweep.add(undivided, {{8, 1000, 9}});
  const auto lines = split(points_csv(sweep.advice()), '\n');
  EXPECT_THAT(lines.at(0), HasSubstr(",requests,gract,fbusd_mib,power_w,energy_per_sample_j,goodput,"));
  EXPECT_THAT(lines.at(1),
              testing::StartsWith("GPU-a,\"'=1+1,\"\"x\"\"\",blocking-inference,,job1,points,undivided,time,1,"));
  EXPECT_THAT(lines.at(1), HasSubstr(",10000.0,,,,,1000.0,"));
}

}  // namespace
}  // namespace gpuvet::sharing
