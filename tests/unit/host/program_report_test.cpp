#include "workers/host/program_report.hpp"

#include <gmock/gmock.h>

#include "protocol/return_code.hpp"

namespace gpuvet::host {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* good_line = R"({"metric": "t", "value": 1, "unit": "ms", "better": "lower"})";

ProgramReport report_of(const std::vector<std::string>& lines) {
  ProgramReport report;
  for (const std::string& line : lines) report.add_line(line);
  return report;
}

auto is_figure(const std::string& metric, double value, const std::string& unit, Better better) {
  return AllOf(Field(&Figure::metric, metric), Field(&Figure::value, value), Field(&Figure::unit, unit),
               Field(&Figure::better, better));
}

auto is_problem(int code, const std::string& text) {
  return AllOf(Field(&Problem::return_code, code), Field(&Problem::message, HasSubstr(text)));
}

TEST(ProgramReport, RepeatedRecordsAreSamplesOfAMean) {
  const auto report = report_of({good_line, "", "{\"metric\": \"t\", \"value\": \"3\", \"unit\": \"ms\"}\r"});
  const auto figures = report.figures();
  ASSERT_THAT(figures, ElementsAre(is_figure("t", 2, "ms", Better::lower)));
  EXPECT_THAT(figures[0].samples, ElementsAre(1, 3));
  EXPECT_GT(figures[0].interval.value_or(Interval{}).half_width(), 1);
  EXPECT_THAT(report.problems(), IsEmpty());
}

TEST(ProgramReport, ReadsMilabenchRecordsUntilStop) {
  auto report =
      report_of({R"({"task": "train", "rate": 800, "units": "items/s", "loss": 6.5})",
                 R"({"task": "loader", "rate": 5, "units": "items/s"})", R"({"task": "train", "progress": [3, 64]})",
                 R"({"task": "main", "gpudata": {"0": {"load": NaN}}})", R"({"$event": "phase"})",
                 R"({"$event": "stop"})", R"({"task": "train", "loss": 1})", "rubbish"});
  EXPECT_THAT(report.figures(), ElementsAre(is_figure("loss", 6.5, "", Better::neither),
                                            is_figure("rate", 800, "items/s", Better::higher)));
  EXPECT_EQ(report.take_progress(), "3 of 64");
  EXPECT_TRUE(report.stopped());
  EXPECT_THAT(report.problems(), IsEmpty());
}

TEST(ProgramReport, ALossThatIsNotFiniteIsAnInvalidResult) {
  for (const std::string loss : {"NaN", "Infinity", "-Infinity", "nan", "-inf", R"("NaN")"}) {
    const auto report = report_of({R"({"loss": 2})", R"({"task": "a \" NaN", "loss": )" + loss + "}"});
    EXPECT_THAT(report.problems(), ElementsAre(is_problem(return_code::invalid_result, "line 2"))) << loss;
    EXPECT_THAT(report.figures(), ElementsAre(Field(&Figure::value, 2)));
  }
}

TEST(ProgramReport, AnErrorEventIsAFailure) {
  EXPECT_THAT(report_of({R"({"$event": "error", "$data": {"message": "out of memory"}})"}).problems(),
              ElementsAre(is_problem(return_code::tool_failed, "out of memory")));
}

TEST(ProgramReport, ABadLineIsNamedAndCostsNoOther) {
  for (const std::string line :
       {"rubbish", "[1]", "{}", "\"\\", R"({"metric": "u"})", R"({"metric": "u", "value": true})",
        R"({"metric": "", "value": 1})", R"({"metric": 5, "value": 1})", R"({"metric": "return_code", "value": 0})",
        R"({"metric": "a\u001b[2J", "value": 1})", R"({"metric": "u", "value": 1, "better": "more"})",
        R"({"metric": "t", "value": 9, "unit": "s"})",
        R"({"metric": "t", "value": 9, "unit": "ms", "better": "higher"})"}) {
    const auto report = report_of({good_line, line, good_line});
    EXPECT_THAT(report.problems(), ElementsAre(AllOf(is_problem(return_code::unparsable_output, "line 2"),
                                                     is_problem(return_code::unparsable_output, line))));
    EXPECT_THAT(report.figures(), ElementsAre(is_figure("t", 1, "ms", Better::lower))) << line;
  }
}

TEST(ProgramReport, AFloodOfNamesIsCappedAndSaidOnce) {
  ProgramReport report;
  for (std::size_t name = 0; name < ProgramReport::max_metrics + 5; ++name) {
    report.add_line(fmt::format(R"({{"metric": "m{}", "value": 1}})", name));
  }
  EXPECT_EQ(report.figures().size(), ProgramReport::max_metrics);
  EXPECT_THAT(report.problems(), ElementsAre(is_problem(return_code::unparsable_output, "(and 4 more)")));
}

TEST(Tally, AFloodKeepsItsExactMeanInFewSamples) {
  Tally tally;
  for (int value = 0; value <= 100'000; ++value) tally.add(value);
  const auto measurement = tally.measurement();
  EXPECT_EQ(measurement.value, 50'000);
  ASSERT_EQ(measurement.samples.size(), 100'000U / 16);
  EXPECT_EQ(measurement.samples.front(), 7.5);
  EXPECT_EQ(measurement.samples.back(), 99'991.5);
}

TEST(Tally, HugeValuesDoNotOverflow) {
  Tally tally;
  tally.add(1.5e308);
  tally.add(1.5e308);
  EXPECT_EQ(tally.measurement().value, 1.5e308);
}

}  // namespace
}  // namespace gpuvet::host
