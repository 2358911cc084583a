#include "report/progress.hpp"

#include <gmock/gmock.h>

namespace gpuvet::report {
namespace {

using testing::ElementsAre;

TEST(Progress, JobsThatDoNotFitAreCounted) {
  const RunProgress progress{
      .done = 5, .planned = 20, .elapsed = Seconds{65}, .running = std::vector<Activity>(15, {"job", "copying"})};
  EXPECT_THAT(progress_lines(progress, 80, 5), ElementsAre("5/20 jobs  1:05  [#####               ]", "  job: copying",
                                                           "  job: copying", "  and 13 more"));
}

TEST(Progress, AWorkersTextIsMadeSafeAndCutBetweenCharacters) {
  EXPECT_EQ(progress_lines({.running = {{"j", "\033\néé"}}}, 11, 24).at(1), "  j: ??é");
}

}  // namespace
}  // namespace gpuvet::report
