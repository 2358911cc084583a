#include "judge/score/maths.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>

#include "judge/score/table.hpp"

namespace gpuvet::score {
namespace {

std::vector<double> some_rates(std::size_t fewest) {
  const auto rate = rc::gen::map(rc::gen::inRange(1, 1000000), [](int value) { return value / 7.0; });
  return *rc::gen::container<std::vector<double>>(fewest + *rc::gen::inRange<std::size_t>(0, 30), rate);
}

Trimmed trimmed_or_zero(const std::vector<double>& values) { return trimmed(values).value_or(Trimmed{}); }

bool is_close(double left, double right) { return std::abs(left - right) <= 1e-12 * std::max(left, right); }

TEST(Trimming, BeginsAtFiveValues) {
  EXPECT_FALSE(trimmed({}));
  EXPECT_EQ(trimmed_or_zero({1, 2, 3, 10}).mean, 4);
  const Trimmed five = trimmed_or_zero({100, 2, 4, 0, 6});
  EXPECT_EQ(five.mean, 4);
  EXPECT_EQ(five.max, 6);
  EXPECT_DOUBLE_EQ(five.deviation, std::sqrt(8.0 / 3));
  EXPECT_DOUBLE_EQ(five.standard_error, std::sqrt(8.0) / 3);
}

TEST(Trimming, HugeValuesDoNotOverflow) { EXPECT_EQ(trimmed_or_zero({1e308, 1e308, 1e308}).mean, 1e308); }

RC_GTEST_PROP(Trimming, OneStallOrOneSpikeChangesNothing, ()) {
  std::vector<double> rates = some_rates(5);
  const double before = trimmed_or_zero(rates).mean;
  *std::ranges::min_element(rates) = 0;
  *std::ranges::max_element(rates) = 1e30;
  RC_ASSERT(trimmed_or_zero(rates).mean == before);
}

RC_GTEST_PROP(Trimming, TheMeanAndTheMedianLieAmongTheValues, ()) {
  const std::vector<double> rates = some_rates(1);
  const Trimmed kept = trimmed_or_zero(rates);
  RC_ASSERT(std::min(kept.mean, kept.median) >= std::ranges::min(rates));
  RC_ASSERT(std::max(kept.mean, kept.median) <= kept.max);
  RC_ASSERT(kept.standard_error <= kept.deviation);
}

TEST(Rows, DevicesAreSummedAndProcessesWithoutOneAreAveraged) {
  const std::vector<Process> each{{.benchmark = "b", .rates = {{"0", {10}}}},
                                  {.benchmark = "b", .rates = {{"1", {30}}}}};
  const std::vector<Process> all{{.benchmark = "b", .rates = {{"", {10}}}}, {.benchmark = "b", .rates = {{"", {30}}}}};
  EXPECT_EQ(row_of(each).score, 40);
  EXPECT_EQ(row_of(all).score, 20);
}

std::vector<Process> some_processes() {
  std::vector<Process> processes(*rc::gen::inRange<std::size_t>(1, 10));
  for (Process& process : processes) {
    process = {.benchmark = *rc::gen::element<std::string>("a", "b", "c"),
               .weight = static_cast<double>(*rc::gen::inRange(1, 4)),
               .rates = {{std::to_string(*rc::gen::inRange(0, 3)), some_rates(1)}}};
  }
  return processes;
}

RC_GTEST_PROP(Tables, TheOrderOfTheProcessesPlaysNoPart, ()) {
  std::vector<Process> processes = some_processes();
  const Json before = to_json(make_table({.processes = processes}, Formula::classic));
  std::ranges::reverse(processes);
  std::ranges::rotate(processes, processes.begin() + *rc::gen::inRange<int>(0, static_cast<int>(processes.size())));
  RC_ASSERT(to_json(make_table({.processes = processes}, Formula::classic)).dump() == before.dump());
}

RC_GTEST_PROP(Tables, AFailureLowersTheScoreAndDoesNotPass, ()) {
  const Formula formula = *rc::gen::element(Formula::classic, Formula::current);
  std::vector<Process> processes = some_processes();
  const Table sound = make_table({.processes = processes}, formula);
  processes.front().failure = "it crashed";
  const Table failed = make_table({.processes = processes}, formula);
  RC_ASSERT(verdict_of(sound) == "pass");
  RC_ASSERT(verdict_of(failed) == "fail");
  RC_ASSERT(failed.score.value_or(-1) < sound.score.value_or(-1));
}

RC_GTEST_PROP(Formulas, TheClassicScoreScalesWithTheRatesAndNotWithTheWeights, ()) {
  std::vector<Term> terms;
  for (const double rate : some_rates(1)) terms.push_back({rate, static_cast<double>(*rc::gen::inRange(1, 10))});
  const double before = overall_score(terms, Formula::classic).value_or(0);
  for (Term& term : terms) term = {term.score.value_or(0) * 3, term.weight * 7};
  RC_ASSERT(before > 0);
  RC_ASSERT(is_close(overall_score(terms, Formula::classic).value_or(0), 3 * before));
}

TEST(Formulas, DifferInZerosAndAgreeOnWhatIsMissing) {
  const auto of = [](const std::vector<Term>& terms, Formula formula) {
    return overall_score(terms, formula).value_or(-1);
  };
  EXPECT_DOUBLE_EQ(of({{16, 1}, {std::nullopt, 1}, {0, 0}}, Formula::classic), 4);
  EXPECT_DOUBLE_EQ(of({{15, 1}, {std::nullopt, 1}, {0, 0}}, Formula::current), 4);
  EXPECT_EQ(of({{15, 1}, {0, 1}}, Formula::classic), 0);
  EXPECT_DOUBLE_EQ(of({{15, 1}, {0, 1}}, Formula::current), 4);
  EXPECT_EQ(of({{15, 0}}, Formula::classic), -1);
}

TEST(Tables, APathWithNothingToScoreHasNone) {
  EXPECT_FALSE(table_for(GPUVET_SOURCE_DIR "/docs"));
  EXPECT_FALSE(table_for(GPUVET_SOURCE_DIR "/CMakeLists.txt"));
  EXPECT_FALSE(table_for(GPUVET_SOURCE_DIR "/no such folder"));
}

}  // namespace
}  // namespace gpuvet::score
