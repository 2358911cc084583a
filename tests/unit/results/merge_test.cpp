#include <gmock/gmock.h>

#include "results/superbench.hpp"
#include "unit/results/jobs.hpp"

namespace gpuvet::results {
namespace {

TEST(JobResult, AJobThatNeverRanIsUnfinishedAndNotZero) {
  const JobResult result = collect(planned(), {});
  EXPECT_FALSE(result.finished());
  EXPECT_EQ(result.return_code(), 130);
}

TEST(JobResult, ACleanExitNeedsAFigureForEveryRun) {
  EXPECT_EQ(exited(planned(), {}).return_code(), 3);
  EXPECT_EQ(exited(planned(0, 2), {figure(1), figure(2)}).return_code(), 3);
  EXPECT_EQ(exited(planned(0, 2), {figure(1), figure(2, 1)}).return_code(), 0);
}

TEST(JobResult, ABadEndingIsNotZeroEvenIfItsRecordSaysSo) {
  EXPECT_NE(collect(planned(), {figure(1), Closed{.ending = Ending::crashed}}).return_code(), 0);
}

TEST(Merge, AMetricReportedTwiceIsOneRun) {
  const JobResult result = exited(planned(), {figure(1), figure(2)});
  EXPECT_EQ(merge_summary({result}), (Json{{"b/return_code", 0}, {"b/m", 2}}));
  EXPECT_EQ(results_document(result)[0]["result"]["m"], Json::array({2}));
  EXPECT_EQ(result.find_figure("m")->value, 2);
  EXPECT_THAT(result.notes, testing::ElementsAre(testing::HasSubstr("more than once")));
}

TEST(Merge, ARankThatFailedLeavesAGap) {
  EXPECT_EQ(merge_summary({crashed(planned(0)), exited(planned(1), {figure(5)})}),
            (Json{{"b/return_code:0", 4}, {"b/return_code:1", 0}, {"b/m:1", 5}}));
}

TEST(Merge, AMetricOfOneRankAmongHealthyOnesHasNoNumber) {
  const Json summary = merge_summary({exited(planned(0), {figure(5)}), exited(planned(1), {Figure{.metric = "n"}})});
  EXPECT_EQ(summary.at("b/m"), 5);
}

TEST(Merge, JobsAreNumberedInNaturalPathOrder) {
  PlannedJob earlier = planned(0);
  earlier.folder += ".bak1";
  const Json summary = merge_summary({exited(planned(10), {figure(3)}), exited(planned(2), {figure(2)}),
                                      exited(planned(0), {figure(1)}), exited(earlier, {figure(0)})});
  for (int index = 0; index < 4; ++index) EXPECT_EQ(summary.at(fmt::format("b/m:{}", index)), index);
}

TEST(Merge, ReductionsGoRunByRun) {
  const std::map<std::string, double> expected{{"max", 8}, {"min", 2}, {"sum", 10}, {"avg", 5}, {"last", 2}};
  for (const auto& [operation, value] : expected) {
    const Json summary = merge_summary({exited(planned(0, 2), {figure(0, 0, operation), figure(8, 1, operation)}),
                                        exited(planned(1, 2), {figure(0, 0, operation), figure(2, 1, operation)})});
    EXPECT_EQ(summary.at("b/0/m"), 0) << operation;
    EXPECT_EQ(summary.at("b/1/m"), value) << operation;
  }
}

TEST(Merge, ARunThatLacksAMetricKeepsItsPlace) {
  const JobResult result = exited(planned(0, 2), {figure(7, 1)});
  EXPECT_EQ(results_document(result)[0]["result"]["m"], Json::array({nullptr, 7}));
  EXPECT_EQ(merge_summary({result}), (Json{{"b/return_code", 3}, {"b/1/m", 7}}));
}

TEST(Merge, AMetricCannotCoverAReturnCode) {
  const Json summary = merge_summary({exited(planned(0), {Figure{.metric = "return_code"}}), crashed(planned(1))});
  EXPECT_EQ(summary.size(), 2);
  EXPECT_EQ(summary.at("b/return_code:1"), 4);
}

TEST(ResultsDocument, TimesAreUtc) {
  const Json document = results_document(collect(planned(), {Launched{86461.9}}));
  EXPECT_EQ(document[0]["start_time"], "1970-01-02 00:01:01");
  EXPECT_TRUE(document[0]["end_time"].is_null());
}

}  // namespace
}  // namespace gpuvet::results
