#include "base/text.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/shell_words.hpp"
#include "base/units.hpp"

namespace gpuvet {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

RC_GTEST_PROP(Text, JoiningUndoesSplitting, (const std::string& text)) {
  RC_ASSERT(join(split(text + ",," + text, ','), ",") == text + ",," + text);
}

TEST(Text, TrimmingKeepsInnerBlanks) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
}

RC_GTEST_PROP(Numbers, ReadBackAsWritten, (std::int64_t whole, double real)) {
  RC_ASSERT(parse_integer(std::to_string(whole)) == whole);
  RC_ASSERT(parse_number(fmt::format("{}", real)) == real);
}

TEST(Numbers, MustBeWholeTextsAndFinite) {
  for (const char* text : {"", " 1", "1 ", "1x", "0x10", "+-1", "++1", "1,5", "nan", "inf", "1e999"}) {
    EXPECT_FALSE(parse_integer(text)) << text;
    EXPECT_FALSE(parse_number(text)) << text;
  }
  EXPECT_FALSE(parse_integer("1.0"));
  EXPECT_FALSE(parse_integer("9223372036854775808"));
  EXPECT_EQ(parse_integer("+7"), 7);
}

TEST(Names, TheNearestIsGivenWhateverItsCaseOrDistance) {
  const std::vector<std::string> valid{"mem-bw", "gpu-stream", "cpu-stream"};
  EXPECT_EQ(nearest_name("CPU_STREAM", valid), "cpu-stream");
  EXPECT_TRUE(nearest_name(std::string(100'000, 'x'), valid));
  EXPECT_EQ(unknown_name("benchmark", "membw", valid), "unknown benchmark 'membw'; did you mean 'mem-bw'?");
  EXPECT_EQ(unknown_name("benchmark", "a\x1b", {}), "unknown benchmark 'a?'");
}

RC_GTEST_PROP(Printable, NoControlCharacterSurvives, (const std::string& text)) {
  RC_ASSERT(std::ranges::none_of(printable(text), [](unsigned char c) { return c < 0x20 || c == 0x7F; }));
}

TEST(Printable, KeepsWholeCharactersButNotWideControls) {
  EXPECT_EQ(printable("\u00e9\u009b\u00a9"), "\u00e9?\u00a9");
  EXPECT_EQ(printable("a\u00e9b", 2), "a...");
  EXPECT_EQ(printable("abc", 3), "abc");
}

TEST(Patterns, MustMatchTheWholeText) {
  EXPECT_TRUE(matches_whole("b", "a|b"));
  for (const auto& text : {"ab"s, "a\nb"s, "a\0/.."s}) EXPECT_FALSE(matches_whole(text, "a|b")) << printable(text);
  EXPECT_THROW(matches_whole("a", "[a"), InputError);
}

RC_GTEST_PROP(ShellWords, QuotedWordsSplitBackUnchanged, ()) {
  const auto awkward = rc::gen::container<std::string>(rc::gen::elementOf("ab '\"\\$`\n\t=*;\xC3"s));
  const auto words = *rc::gen::container<std::vector<std::string>>(awkward);
  std::string line;
  for (const auto& word : words) line += shell_quote(word) + " ";
  RC_ASSERT(split_shell_words(line) == words);
}

TEST(ShellWords, FollowTheShellsQuotingAndExpandNothing) {
  EXPECT_THAT(split_shell_words(R"( a\ b "c\"\d" '\' '' $HOME* )"), ElementsAre("a b", "c\"\\d", "\\", "", "$HOME*"));
  EXPECT_THROW(split_shell_words("it's"), InputError);
}

TEST(Durations, TakeEachUnitAndRefuseTheRest) {
  for (const char* text : {"90", "90s", " 90 s ", "90000ms", "1.5m", "1.5min", "0.025h"}) {
    EXPECT_DOUBLE_EQ(parse_duration(text).count(), 90) << text;
  }
  for (const char* text : {"", "s", "-1s", "1d", "1m30s", "nan", "9000h"}) {
    EXPECT_THROW(parse_duration(text), InputError) << text;
  }
}

TEST(Figures, HaveAboutFourDigitsAndNoExponent) {
  EXPECT_EQ(format_figure(824'312.4), "824312");
  EXPECT_EQ(format_figure(-50.412), "-50.41");
  EXPECT_EQ(format_figure(0.0053121), "0.005312");
  EXPECT_EQ(format_figure(-0.0), "0");
}

TEST(JsonText, DeepNestingIsRefusedButBracketsInStringsAreNot) {
  EXPECT_FALSE(parse_json(std::string(100'000, '[') + std::string(100'000, ']')));
  EXPECT_TRUE(parse_json(R"(["\")" + std::string(1000, '[') + R"("])"));
  EXPECT_FALSE(parse_json("{} trailing"));
}

RC_GTEST_PROP(JsonText, AnyBytesCanBeWrittenAsOneValidLine, (const std::string& bytes)) {
  const std::string line = dump_json({{"text", bytes}});
  RC_ASSERT(line.find('\n') == std::string::npos);
  RC_ASSERT(parse_json(line).has_value());
}

}  // namespace
}  // namespace gpuvet
