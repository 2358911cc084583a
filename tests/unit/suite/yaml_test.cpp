#include "suite/yaml.hpp"

#include <rapidcheck.h>

#include "unit/suite/support.hpp"

namespace gpuvet::suite::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Node parse(const std::string& text) {
  Problems problems;
  Node root = read_yaml(text, [](int line) { return fmt::format("f:{}", line); }, problems);
  if (problems.failures() > 0) throw InputError(problems.report());
  return root;
}

std::string parse_error(const std::string& text) {
  return error_of([&] { parse(text); });
}

TEST(Yaml, BooleansAndNullsAreThoseOfVersion11UnlessQuoted) {
  const Node root = parse("a: yes\nb: Off\nc: 'yes'\nd: yEs\ne: ~\nf:\ng: 'null'\nh: !!str no\ni: ''");
  EXPECT_EQ(root.find("a")->boolean(), true);
  EXPECT_EQ(root.find("b")->boolean(), false);
  for (const char* key : {"c", "d", "h"}) EXPECT_EQ(root.find(key)->boolean(), std::nullopt) << key;
  for (const char* key : {"e", "f"}) EXPECT_TRUE(root.find(key)->is_null()) << key;
  for (const char* key : {"g", "i"}) EXPECT_FALSE(root.find(key)->is_null()) << key;
}

TEST(Yaml, KeysKeepTheirOrderAndLines) {
  const Node root = parse("# comment\nz: 1\n\na:\nm:\n  - x\n  - y\n");
  EXPECT_THAT(root.keys(), ElementsAre("z", "a", "m"));
  EXPECT_EQ(root.find("z")->key_place, "f:2");
  EXPECT_EQ(root.find("a")->place, "f:4");
  EXPECT_EQ(root.find("m")->children.at(1).place, "f:7");
}

TEST(Yaml, OwnKeysWinOverAMergeWhereverTheyStand) {
  const Node root = parse("base: &b {x: 1, y: 1, z: 1}\nuse:\n  x: 2\n  <<: *b\n  y: 3\n");
  EXPECT_EQ(write_yaml(*root.find("use")), "x: 2\ny: 3\nz: 1\n");
}

TEST(Yaml, MergeIsShallow) {
  const Node root = parse("base: &b {p: {x: 1}}\nuse: {<<: *b, p: {y: 2}}");
  EXPECT_THAT(root.find("use")->find("p")->keys(), ElementsAre("y"));
}

TEST(Yaml, FirstOfAMergeListWinsAndSecondOfTwoMergeKeys) {
  const Node root = parse("a: &a {x: a}\nb: &b {x: b, y: b}\nlist: {<<: [*a, *b]}\ntwice: {<<: *a, <<: *b}");
  EXPECT_EQ(write_yaml(*root.find("list")), "x: a\ny: b\n");
  EXPECT_EQ(root.find("twice")->find("x")->text, "b");
}

TEST(Yaml, MergeOfAScalarIsRefused) { EXPECT_THAT(parse_error("a: 1\n<<: base"), StartsWith("f:2: '<<' takes")); }

TEST(Yaml, DuplicateKeyNamesBothLines) {
  EXPECT_EQ(parse_error("a: 1\nb: 2\n'a': 3"), "f:3: the key 'a' is given twice; first at f:1");
}

TEST(Yaml, UndefinedAliasNamesTheNearestAnchor) {
  EXPECT_EQ(parse_error("a: &local 1\nb: *locl"),
            "f:2: the alias '*locl' has no anchor '&locl' before it; did you mean '*local'?");
  EXPECT_THAT(parse_error("a: &self [*self]"), HasSubstr("has no anchor"));
}

TEST(Yaml, SyntaxErrorNamesItsLine) {
  EXPECT_THAT(parse_error("a: 1\nb: 2\nc: x: y\nd: 4\n"), StartsWith("f:3: not valid YAML: "));
  EXPECT_EQ(parse_error("a:\n\tb: 1\n"), "f:2: not valid YAML: the line is indented with a tab; use spaces");
  EXPECT_THAT(parse_error("a:\u00a01\nb: 2\n"), StartsWith("f:1: not valid YAML: the line holds a no-break space"));
}

TEST(Yaml, BytesThatAreNotUtf8AreRefusedWithTheirLine) {
  EXPECT_THAT(parse_error("a: 1\nb: caf\xe9 noir\nc: 2\n"), StartsWith("f:2: "));
  EXPECT_THAT(parse_error("a: 1\n# caf\xe9 noir\nc: 2\n"), StartsWith("f:2: "));
}

TEST(Yaml, BlockScalarMayEndTheFileWithoutANewline) {
  EXPECT_EQ(parse("a:\n  b: |\n    echo x\n  ").find("a")->find("b")->text, "echo x\n");
  EXPECT_EQ(parse("a:\n  b: |\n    echo x\n    ").find("a")->find("b")->text, "echo x\n");
}

TEST(Yaml, SpellingsThatOldLibfyamlMisreadsAreReadRightOrRefused) {
  for (const auto& [yaml, text] :
       {std::pair{"a: 'A='''' nice'", "A='' nice"}, std::pair{"a: >\n  x\n\n   y\nb: 1\n", "x\n\n y\n"}}) {
    try {
      EXPECT_EQ(parse(yaml).find("a")->text, text);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr("the YAML library misreads"));
    }
  }
}

TEST(Yaml, SecondDocumentIsRefusedUnlessEmpty) {
  EXPECT_THAT(parse_error("a: 1\n---\nb: 2\n"), StartsWith("f:3: a second YAML document"));
  EXPECT_THAT(parse("---\na: 1\n---\n").keys(), ElementsAre("a"));
}

TEST(Yaml, UnknownTagsComplexKeysAndNulAreRefused) {
  EXPECT_THAT(parse_error("a: !include other.yaml"), HasSubstr("'!include' is not supported"));
  EXPECT_THAT(parse_error("[a, b]: 1"), HasSubstr("a key must be a single value"));
  EXPECT_THAT(parse_error(R"(a: "x\0y")"), HasSubstr("NUL"));
}

TEST(Yaml, AliasesCannotGrowWithoutBound) {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(parse_error(text), HasSubstr("more than 50000 values"));
}

TEST(Yaml, DeepNestingIsRefused) {
  EXPECT_THAT(parse_error("a: " + std::string(40, '[') + std::string(40, ']')), HasSubstr("nested more than 32"));
  EXPECT_THAT(parse_error("a: " + std::string(100'000, '[')), StartsWith("f:1: "));
}

TEST(Yaml, WrittenTextReadsBackTheSame) {
  const std::vector<std::string> pieces = {"a",    "1",    "-",  "---", ".",        ":",           " ",    "#",
                                           "'",    "\"",   "\\", "\n",  "\t",       "{",           "[",    ",",
                                           "*",    "&",    "!",  "<<",  "~",        "no",          "null", "\xc3\xa9",
                                           "\x1b", "\x7f", "%",  "=",   "\xc2\x85", "\xe2\x80\xa8"};
  EXPECT_TRUE(rc::check([&] {
    std::string text;
    for (const auto& piece :
         *rc::gen::resize(4, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))) {
      text += piece;
    }
    const Node value{.text = text, .plain = *rc::gen::arbitrary<bool>()};
    const Node list{.kind = Node::Kind::list, .children = {value, value}, .key = text};
    const Node back = parse(write_yaml({.kind = Node::Kind::mapping, .children = {list}}));
    RC_ASSERT(back.keys() == std::vector{text});
    const Node& item = back.children.at(0).children.at(1);
    RC_ASSERT(item.is_null() == value.is_null());
    RC_ASSERT(item.boolean() == value.boolean());
    RC_ASSERT(item.is_null() || item.text == text);
  }));
}

}  // namespace
}  // namespace gpuvet::suite::test
