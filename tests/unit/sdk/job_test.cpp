#include <gmock/gmock.h>

#include <limits>

#include "base/error.hpp"
#include "protocol/parameters.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/sdk/channel.hpp"
#include "workers/sdk/gpu_watch.hpp"

namespace gpuvet::sdk {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

template <class T>
std::vector<T> all_of(const std::vector<Event>& events) {
  std::vector<T> found;
  for (const Event& event : events) {
    if (const auto* wanted = std::get_if<T>(&event)) found.push_back(*wanted);
  }
  return found;
}

/// The events of a job whose standard input holds `commands`.
std::vector<Event> events_of(const std::function<void(Job&)>& run, const Json& parameters = Json::object(),
                             const std::string& commands = "") {
  BenchmarkSpec spec{.name = "b",
                     .parameters = {parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"),
                                    parameter::max_time(3), parameter::tolerance(0.5)},
                     .metrics = {{"<what>_time", "ms", Better::lower, ""}}};
  add_common_parameters(spec);
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  write_all(input.write.get(), commands, "commands");
  input.write.close();
  Channel channel(input.read.get(), output.write.get());
  Job(spec, {.parameters = with_defaults(spec, parameters), .seed = 70, .wait_for_go = true}, channel).execute(run);
  output.write.close();

  std::vector<Event> events;
  LineReader reader(max_event_bytes);
  while (reader.fill(output.read.get()) != LineReader::State::ended) {
    while (const auto line = reader.next()) events.push_back(parse_event(*line));
  }
  return events;
}

auto has_code(int code) { return ElementsAre(Field(&Problem::return_code, code)); }

TEST(Job, AMeasurementHasItsDeclaredUnitAndSaysReadyOnce) {
  const auto run = [](Job& job) {
    for (const char* metric : {"a_time", "b_time"}) job.measure(metric, job.sampling(), [](std::int64_t) { return 4; });
  };
  const auto events = events_of(run, {{"num_steps", 5}}, go_line);
  EXPECT_EQ(all_of<Ready>(events).size(), 1U);
  const Figure figure = all_of<Figure>(events).at(1);
  EXPECT_EQ(figure.metric, "b_time");
  EXPECT_EQ(figure.unit, "ms");
  EXPECT_EQ(figure.better, Better::lower);
  EXPECT_THAT(figure.samples, ElementsAre(4, 4, 4, 4, 4));
}

TEST(Job, ParametersBecomeTheLoopsSettings) {
  Sampling sampling;
  events_of([&](Job& job) { sampling = job.sampling(); }, {{"num_warmup", 0}, {"duration", 1.5}});
  EXPECT_EQ(sampling.warmup_steps, 0);
  EXPECT_FALSE(sampling.steps);
  EXPECT_EQ(sampling.duration, Seconds(1.5));
  EXPECT_EQ(sampling.max_time, Seconds(3));
  EXPECT_DOUBLE_EQ(sampling.tolerance, 0.005);
}

TEST(Job, EachRunHasItsOwnNumberAndSeed) {
  const auto run = [](Job& job) { job.report("a_time", static_cast<double>(job.seed())); };
  const auto figures = all_of<Figure>(events_of(run, {{"run_count", 2}}));
  EXPECT_THAT(figures, ElementsAre(Field(&Figure::run, 0), Field(&Figure::run, 1)));
  EXPECT_THAT(figures, ElementsAre(Field(&Figure::value, 70), Field(&Figure::value, 71)));
}

TEST(Job, AFigureThatIsNotFiniteIsAProblemAndNoFigure) {
  for (const double value : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
    const auto events = events_of([&](Job& job) { job.report("a_time", value); });
    EXPECT_THAT(all_of<Figure>(events), IsEmpty());
    EXPECT_THAT(all_of<Problem>(events), has_code(3));
  }
}

TEST(Job, AFailedPartCostsOnlyItself) {
  const auto events = events_of([](Job& job) {
    job.attempt("first", [] { throw JobError(10, "no such precision"); });
    job.attempt("second", [&] { job.report("a_time", 1); });
  });
  EXPECT_THAT(all_of<Problem>(events), has_code(10));
  EXPECT_EQ(all_of<Problem>(events).at(0).message, "first: no such precision");
  EXPECT_EQ(all_of<Figure>(events).size(), 1U);
}

TEST(Job, WhateverIsThrownBecomesAReturnCode) {
  const auto problems = [](const std::function<void(Job&)>& run) { return all_of<Problem>(events_of(run)); };
  EXPECT_THAT(problems([](Job&) { throw JobError(35, ""); }), has_code(35));
  EXPECT_THAT(problems([](Job&) { throw InputError(""); }), has_code(1));
  EXPECT_THAT(problems([](Job&) { throw std::bad_alloc(); }), has_code(4));
  EXPECT_THAT(problems([](Job& job) { job.report("undeclared", 1); }), has_code(4));
}

TEST(Job, ACancelEndsItEvenInsideAPartAndAfterRubbish) {
  int steps = 0;
  const auto run = [&](Job& job) {
    job.attempt("part", [&] { job.measure("a_time", {}, [&](std::int64_t) { return ++steps; }); });
    job.report("b_time", 1);
  };
  const auto events = events_of(run, Json::object(), std::string("rubbish\n[1]\n") + go_line + cancel_line);
  EXPECT_EQ(steps, 0);
  EXPECT_THAT(all_of<Figure>(events), IsEmpty());
  EXPECT_THAT(all_of<Problem>(events), has_code(130));
}

std::vector<std::int64_t> others(const std::vector<std::int64_t>& listed, const std::vector<std::int64_t>& before) {
  const auto processes = [](const std::vector<std::int64_t>& pids) {
    std::vector<GpuProcess> all(pids.size());
    for (std::size_t i = 0; i < pids.size(); ++i) all[i].pid = pids[i];
    return all;
  };
  constexpr std::int64_t own_pid = 7;
  std::vector<std::int64_t> pids;
  for (const auto& process : other_processes(processes(listed), processes(before), own_pid))
    pids.push_back(process.pid);
  return pids;
}

TEST(OtherProcesses, AreAllButOurOwnNumber) {
  EXPECT_THAT(others({7}, {}), IsEmpty());
  EXPECT_THAT(others({100, 7, 200}, {200}), ElementsAre(100, 200));
}

TEST(OtherProcesses, InAContainerOnlyOneNewcomerIsTakenForUs) {
  EXPECT_THAT(others({5000}, {}), IsEmpty());
  EXPECT_THAT(others({4000, 5000}, {4000}), ElementsAre(4000));
  EXPECT_EQ(others({5000, 6000}, {}).size(), 1U);
}

TEST(OtherProcesses, OneThatWasThereBeforeIsNeverTakenForUs) { EXPECT_THAT(others({4000}, {4000}), ElementsAre(4000)); }

TEST(OtherProcesses, AreCountedWhereTheDriverGivesThemAllOurNumber) {
  EXPECT_THAT(others({7, 7}, {7}), ElementsAre(7));
}

}  // namespace
}  // namespace gpuvet::sdk
