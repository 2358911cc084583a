#include "launch/supervisor.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "base/text.hpp"

namespace gpuvet::launch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A job of the scripted worker that the end-to-end tests use too.
PlannedJob acting(int rank, std::string_view script, std::optional<double> timeout_s = {}) {
  return {.key = "act",
          .benchmark = "act",
          .folder = job_folder("act", rank),
          .rank = rank,
          .parameters = {{"script", split(script, ' ')}},
          .timeout_s = timeout_s};
}

class Supervisor : public testing::Test, public Listener {
 protected:
  void SetUp() override { ASSERT_NE(std::signal(SIGPIPE, SIG_IGN), SIG_ERR); }

  void on_event(const PlannedJob& job, const Event& event, std::string_view /*line*/) override {
    if (std::holds_alternative<Progress>(event) || std::holds_alternative<Figure>(event)) speakers.push_back(job.rank);
    if (const auto* note = std::get_if<Note>(&event)) notes.push_back(note->message);
    if (const auto* closed = std::get_if<Closed>(&event)) endings[job.rank] = closed->ending;
  }
  void on_output(const PlannedJob& /*job*/, std::string_view /*bytes*/) override {}
  void on_tick() override {}

  void run(const Round& round, std::optional<Clock::time_point> deadline = {}) {
    const Workers workers{.all = {{.catalogue = {.benchmarks = {{.name = "act"}}},
                                   .executable = GPUVET_SOURCE_DIR "/tests/e2e/actor/actor.py"}}};
    const machine::Inventory inventory;
    Interrupts interrupts;
    supervise(round, {.workers = workers, .inventory = inventory}, deadline, interrupts, *this);
  }

  /// The rank behind each progress and figure event, in the order heard.
  std::vector<int> speakers;
  std::vector<std::string> notes;
  std::map<int, Ending> endings;
};

TEST_F(Supervisor, JobsThatMeasureInTurnNeverOverlap) {
  const std::string_view script = "hello ready event=progress sleep=0.2 figure end";
  run({{Order::measure_in_turn, {acting(0, script), acting(1, script), acting(2, script)}}});
  ASSERT_EQ(speakers.size(), 6);
  for (std::size_t turn = 0; turn < 6; turn += 2) EXPECT_EQ(speakers[turn], speakers[turn + 1]);
}

TEST_F(Supervisor, TheTurnPassesOnFromACrashAndSkipsAJobThatIsNotReady) {
  run({{Order::measure_in_turn,
        {acting(0, "hello sleep=60", 2), acting(1, "hello ready crash"),
         acting(2, "hello sleep=0.3 ready figure end")}}});
  EXPECT_EQ(endings, (std::map<int, Ending>{{0, Ending::timed_out}, {1, Ending::crashed}, {2, Ending::exited}}));
}

TEST_F(Supervisor, WaitingForGoCostsNoTimeout) {
  run({{Order::together, {acting(0, "hello ready figure end", 2), acting(1, "hello sleep=2.5 ready figure end")}}});
  EXPECT_EQ(endings.at(0), Ending::exited);
  EXPECT_TRUE(notes.empty());
}

TEST_F(Supervisor, AWorkerThatMeasuresWithoutSayingReadyHoldsNobody) {
  run({{Order::together, {acting(0, "hello figure sleep=2 figure end"), acting(1, "hello ready figure end")}}});
  EXPECT_THAT(speakers, ElementsAre(0, 1, 0));
}

TEST_F(Supervisor, AtTheDeadlineAHungJobHasCostOnlyItselfAndLaterJobsStayUnlaunched) {
  const Clock::time_point deadline = after(Seconds{3});
  run({{Order::together, {acting(0, "hello deaf sleep=60"), acting(1, "hello ready figure end")}},
       {Order::together, {acting(2, "hello figure end")}}},
      deadline);
  EXPECT_LT(since(deadline).count(), 1.0);
  EXPECT_EQ(endings, (std::map<int, Ending>{{0, Ending::timed_out}, {1, Ending::exited}}));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("started without 1")));
}

TEST_F(Supervisor, AJobWhoseGpuIsGoneDoesNotStart) {
  PlannedJob job = acting(0, "hello figure end");
  job.device = "GPU-1";
  run({{Order::in_turn, {job, acting(1, "hello figure end")}}});
  EXPECT_EQ(endings, (std::map<int, Ending>{{0, Ending::not_started}, {1, Ending::exited}}));
}

}  // namespace
}  // namespace gpuvet::launch
