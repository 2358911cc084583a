#include "judge/rules/criterion.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::rules {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<StoredName> names{{"count"}, {"bw", true}};
const double lacking = std::nan("");

bool holds_for_stored(const std::string& body, double count, std::vector<double> values) {
  const std::vector<Stored> stored{{.count = count}, {.metrics = {"a/bw:0", "a/bw:1"}, .values = std::move(values)}};
  return Criterion("lambda l: " + body, names).holds(stored);
}

/// Whether the text is refused as input, or else gives an answer or says why it has none.
bool is_handled(const std::string& text) {
  try {
    Criterion(text).holds(1.5);
  } catch (const InputError& error) {
    return *error.what() != '\0';
  } catch (const NoAnswer& error) {
    return *error.what() != '\0';
  }
  return text.find("lambda") != std::string::npos;
}

TEST(Criterion, FollowsPythonsPrecedenceAndArithmetic) {
  for (const char* body :
       {"-x**2 == -9", "2**-1 == .5", "2**x**2 == 512", "-7//2 == -4", "-7%x == 2", "7%-x == -2", "1 < x <= 3 != 4",
        "not x < 2", "True + True == 2", "(0 or x) == 3", "(x and 5) == 5", "1_0e-1 == 1.", "max(1, x, 2,) == 3",
        "x > 1 or 1/0 > 1", "False if x > 5 else True if x > 2 else False", "bool(abs(-x)) # why", "1//0.1 == 9"}) {
    EXPECT_TRUE(Criterion(std::string("lambda x:") + body).holds(3)) << body;
  }
  EXPECT_FALSE(Criterion("lambda x: 1 < x < 2").holds(3));
  EXPECT_TRUE(Criterion("lambda max: max > 2").holds(3));
}

TEST(Criterion, RefusesAllElseAndSaysWhy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"x > 1", "must look like"},
      {"lambda x: x", "True or False"},
      {"lambda x: x >", "it ends where a value"},
      {"lambda x: x = 1", "at character 13, '='"},
      {"lambda x: y > 1", "'y' is unknown"},
      {"lambda x: open('f') > 1", "'open' is unknown"},
      {"lambda x: x.real > 1", "only stored results"},
      {"lambda x: x in (1, 2)", "'in' stands"},
      {"lambda x, y: x > y", "':' should be"},
      {"lambda\u00a0x: x > 1", "at character 7, a character is not ASCII"},
      {"lambda x: x < \u22121", "not ASCII"},
      {"lambda x: x > 010", "cannot start with 0"},
      {"lambda x: x > 1e999", "out of range"},
      {"lambda x: x > 'a", "never closed"},
      {"lambda x: min(x) > 1", "of one argument"},
      {"lambda x: " + std::string(200, '(') + "x > 1" + std::string(200, ')'), "nested more than"},
      {"lambda x: " + std::string(9000, '-') + "x > 1", "nested more than"},
      {"lambda x: x > 1" + std::string(10'000, ' '), "longer than"}};
  for (const auto& one : cases) {
    EXPECT_THAT([&] { Criterion{one.first}; }, ThrowsMessage<InputError>(HasSubstr(one.second))) << one.first;
  }
}

TEST(Criterion, TakesTheLongestChainThatFits) {
  std::string text = "lambda x: x";
  for (int i = 0; i < 4900; ++i) text += "+1";
  EXPECT_TRUE(Criterion(text + "==4901").holds(1));
}

TEST(Criterion, HasNoAnswerWherePythonRaises) {
  for (const char* body : {"1/x > 2", "1%x > 2", "x**-1 > 2", "(x-1)**.5 > 0", "(x+10)**400 > 0", "x and x > 1"}) {
    const Criterion criterion(std::string("lambda x:") + body);
    EXPECT_THROW(criterion.holds(0), NoAnswer) << body;
  }
}

TEST(Criterion, SeesStoredResults) {
  EXPECT_TRUE(holds_for_stored("min(l['bw'].values())/max(l[\"bw\"].values()) < .95", 0, {9, 10}));
  EXPECT_TRUE(holds_for_stored("sum(l['bw'].values()) + len(l['bw']) + l['count'] == 24", 3, {9, 10}));
  EXPECT_TRUE(holds_for_stored("l['bw']['a/bw:1'] == 10 and len(l) == 2", 0, {9, 10}));
  for (const char* body : {"l['later'] > 0", "l['bw'] > 0", "min(l['bw']) > 0", "l['count'].values()", "l > 0"}) {
    EXPECT_THROW(holds_for_stored(body, 0, {9, 10}), InputError) << body;
  }
}

TEST(Criterion, LeavesMissingValuesOutWithoutHidingTheRest) {
  EXPECT_TRUE(holds_for_stored("min(l['bw'].values()) == 10", 0, {lacking, 10}));
  for (const char* body : {"min(l['bw'].values()) < 5", "not max(l['bw'].values()) > 5", "l['bw']['a/bw:0'] != 5",
                           "sum(l['bw'].values()) / len(l['bw']) < 5", "l['bw'] and l['count'] > 0"}) {
    EXPECT_FALSE(holds_for_stored(body, 1, {lacking, lacking})) << body;
  }
  for (const char* body : {"min(l['bw'].values()) < 5 or l['count'] > 0", "len(l['bw']) < 2", "not l['bw']"}) {
    EXPECT_TRUE(holds_for_stored(body, 1, {lacking, lacking})) << body;
  }
}

TEST(Criterion, AnyBytesAreRefusedOrAnswered) {
  EXPECT_TRUE(
      rc::check([](const std::string& text) { RC_ASSERT(is_handled(text) && is_handled("lambda x:" + text)); }));
}

TEST(Criterion, AnyWordsOfItsOwnAreRefusedOrAnswered) {
  const auto words = split("x 1 0 .5 ( ) [ ] . , 'a' \\ - * ** // % < == not and or if else min bool len values", ' ');
  EXPECT_TRUE(rc::check([&] {
    auto chosen = *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(words));
    for (; !chosen.empty(); chosen.pop_back()) RC_ASSERT(is_handled("lambda x: " + join(chosen, " ")));
  }));
}

TEST(Criterion, APlainLimitMeansWhatTheSameInALongerFormDoes) {
  EXPECT_TRUE(rc::check([](double limit, double other) {
    const std::string relation = *rc::gen::element<std::string>("<", "<=", ">", ">=", "==", "!=");
    const Criterion plain(fmt::format("lambda x:x{}{}", relation, limit));
    const Criterion longer(fmt::format("lambda v: True if (+v) {} 1 * {} else False", relation, limit));
    for (const double x : {other, limit, std::nextafter(limit, HUGE_VAL), -HUGE_VAL, HUGE_VAL}) {
      RC_ASSERT(plain.holds(x) == longer.holds(x));
    }
  }));
}

TEST(Criterion, QuotientAndRemainderMakeUpTheNumber) {
  EXPECT_TRUE(rc::check([](int number) {
    const int divisor = *rc::gen::nonZero<std::int16_t>();
    RC_ASSERT(
        Criterion(fmt::format("lambda x: x//{0}*{0} + x%{0} == x and 0 <= x%{0}/{0} < 1", divisor)).holds(number));
  }));
}

}  // namespace
}  // namespace gpuvet::rules
