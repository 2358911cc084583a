#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/error.hpp"
#include "protocol/events.hpp"
#include "protocol/plan.hpp"
#include "protocol/request.hpp"

namespace gpuvet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Telemetry telemetry_with_gaps() {
  return {.readings = {{.sm_clock_mhz = 1980, .clock_events = clock_event::power_cap},
                       {.power_w = 700},
                       {.sm_clock_mhz = 1400, .clock_events = clock_event::power_cap | clock_event::hardware_thermal},
                       {.sm_clock_mhz = 1500, .clock_events = 0}},
          .other_processes = {{.pid = 12, .name = "train", .memory_bytes = 5}, {.pid = 13}}};
}

Figure full_figure() {
  return {"h2d_bw", 55.5,    "GB/s",           Better::higher, 2,
          "GPU-a",  "GPU-b", Interval{55, 56}, {55, 56},       telemetry_with_gaps(),
          "min"};
}

TEST(Events, EveryKindReadsBackAsItWasWritten) {
  for (const Event& event : std::vector<Event>{Hello{}, Ready{}, Progress{"p"}, Note{"two\nlines"}, full_figure(),
                                               Mismatch{"m", "GPU-a", "GPU-b", 3}, Problem{10, "p", "GPU-a"}, End{},
                                               Launched{1.5}, Closed{2.5, Ending::timed_out, 124, "late"}}) {
    const std::string line = to_line(event);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_EQ(parse_event(line).index(), event.index()) << line;
    EXPECT_EQ(to_line(parse_event(line)), line);
  }
}

TEST(Events, AFigureHasThePromisedFields) {
  Json object = Json::parse(to_line(full_figure()));
  EXPECT_EQ(object.at("telemetry").at("sm_clock_mhz"), Json::parse("[1980, null, 1400, 1500]"));
  object.erase("telemetry");
  EXPECT_EQ(object, Json::parse(R"({"event": "figure", "metric": "h2d_bw", "value": 55.5, "unit": "GB/s",
      "better": "higher", "run": 2, "device": "GPU-a", "peer": "GPU-b", "reduce": "min", "interval": [55, 56],
      "samples": [55, 56]})"));
}

RC_GTEST_PROP(Events, AValueKeepsEveryBit, (double value)) {
  RC_ASSERT(std::get<Figure>(parse_event(to_line(Figure{.metric = "m", .value = value}))).value == value);
}

RC_GTEST_PROP(Events, AFieldOfTheWrongTypeIsNeverWorseThanAnInputError, ()) {
  Json object = Json::parse(to_line(full_figure()));
  Json& parent = *rc::gen::arbitrary<bool>() ? object : object.at("telemetry");
  const auto field = std::next(parent.begin(), *rc::gen::inRange<std::ptrdiff_t>(0, std::ssize(parent)));
  *field = Json::parse(*rc::gen::element<std::string>("null", "true", "-1", "\"x\"", "[]", "[[]]", "{}", "{\"a\":1}"));
  try {
    const Event event = parse_event(object.dump());
    RC_ASSERT(std::holds_alternative<Figure>(event) || field.key() == "event");
  } catch (const InputError& error) {
    RC_ASSERT(std::string(error.what()).find("json.exception") == std::string::npos);
  }
}

TEST(Events, LaterKindsAndFieldsAreSkipped) {
  EXPECT_TRUE(std::holds_alternative<Unknown>(parse_event(R"({"event": "novel"})")));
  EXPECT_TRUE(std::holds_alternative<End>(parse_event(R"({"event": "end", "novel": [1]})")));
}

TEST(Events, RubbishIsRefused) {
  for (const char* line :
       {"", "hello", "[]", "{}", R"({"event": "figure", "metric": "m"})",
        R"({"event": "figure", "metric": "m", "value": null})", R"({"event": "figure", "metric": "m", "value": 1e999})",
        R"({"event": "figure", "metric": "m", "value": 1, "run": -1})",
        R"({"event": "figure", "metric": "m", "value": 1, "reduce": "mode"})"}) {
    EXPECT_THROW(parse_event(line), InputError) << line;
  }
}

TEST(Events, AWorkerCannotTalkItsWayToSuccess) {
  EXPECT_THROW(parse_event(R"({"event": "figure", "metric": "return_code", "value": 0})"), InputError);
  EXPECT_EQ(std::get<Problem>(parse_event(R"({"event": "problem", "return_code": 0})")).return_code, 4);
}

TEST(Telemetry, WhatCouldNotBeReadIsNeverZero) {
  const Telemetry telemetry = telemetry_with_gaps();
  EXPECT_EQ(telemetry_from_json(to_json(telemetry)), telemetry);
  EXPECT_EQ(telemetry.median_of(&GpuReading::sm_clock_mhz), 1500);
  EXPECT_EQ(telemetry.max_of(&GpuReading::sm_clock_mhz), 1980);
  EXPECT_FALSE(telemetry.median_of(&GpuReading::temperature_c));
}

TEST(Telemetry, ClockEventsHaveSharesAndNames) {
  EXPECT_EQ(telemetry_with_gaps().share_with(clock_event::power_cap), 0.5);
  EXPECT_EQ(Telemetry{}.share_with(clock_event::power_cap), 0);
  EXPECT_THAT(clock_event_names(telemetry_with_gaps().clock_events()), ElementsAre("power_cap", "hardware_thermal"));
}

TEST(Request, ReadsBackAndRefusesAnotherProtocol) {
  Json document = to_json(Request{"b", {{"size", 3}}, (1ULL << 53U) - 1, 2, 8, true});
  EXPECT_EQ(to_json(request_from_json(document)), document);
  document["protocol"] = 2;
  EXPECT_THAT([&] { request_from_json(document); }, ThrowsMessage<InputError>(HasSubstr("protocol 2")));
}

TEST(Plan, ReadsBackAsItWasWritten) {
  const PlannedJob job{"b:x", "b", job_folder("b:x", 1), 1, 2, "GPU-a", "nice", {{"A", "1"}}, {{"size", 3}}, 60, 0.5};
  const Round round{{Order::measure_in_turn, {job}}, {Order::in_turn, {{.key = "c", .benchmark = "c", .folder = "c"}}}};
  EXPECT_EQ(round_from_json(to_json(round)), round);
}

TEST(Plan, AFolderOutsideTheRunIsRefused) {
  for (const char* folder : {"", "/tmp", "..", "benchmarks/../../x"}) {
    const Round round{{Order::together, {{.folder = folder}}}};
    EXPECT_THROW(round_from_json(to_json(round)), InputError) << folder;
  }
}

}  // namespace
}  // namespace gpuvet
