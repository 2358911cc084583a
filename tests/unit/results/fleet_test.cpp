#include "results/fleet.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace gpuvet::results {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;
using testing::ThrowsMessage;

class FleetFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = (fs::temp_directory_path() / "gpuvet-fleet-XXXXXX").string();
    ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override { fs::remove_all(folder); }

  Fleet read(const std::string& content) const {
    write_by_rename(folder / "r.jsonl", content);
    return read_fleet({folder / "r.jsonl"});
  }

  std::vector<std::string> problems_of(const Fleet& fleet) const {
    std::vector<std::string> texts;
    texts.reserve(fleet.problems.size());
    for (const auto& problem : fleet.problems) texts.push_back(problem.text().substr(folder.string().size() + 1));
    return texts;
  }

  fs::path folder;
};

std::string as_utf16(const std::string& ascii, bool little_endian) {
  std::string bytes = little_endian ? "\xFF\xFE" : "\xFE\xFF";
  for (const char letter : ascii) bytes += little_endian ? std::string{letter, 0} : std::string{0, letter};
  return bytes;
}

TEST_F(FleetFiles, FilesAsPeopleSaveThemGiveTheSameTable) {
  const std::string first = R"({"a/x": 1.5, "a/n": 2, "node": "n1"})";
  const std::string second = R"({"a/n": 3, "node": "n2"})";
  const std::string padding(300'000, ' ');
  for (const std::string& content :
       {first + "\n" + second + "\n", "\xEF\xBB\xBF" + first + "\r\n\r\n \n\xEF\xBB\xBF" + second,
        first + "\r" + second, as_utf16(first + padding + "\r\n" + second + "\r\n", true),
        as_utf16(first + "\n" + second, false),
        first + padding + "\n" + R"({"node": " n2", "a/n": "3", "a/x": NaN, "rack": "NaN \" NaN b"})",
        first + "\n" + R"({"a/x": null, "a/n": 3, "node": "n2"})"}) {
    const Fleet fleet = read(content);
    SCOPED_TRACE(content.substr(0, 100));
    EXPECT_THAT(fleet.problems, IsEmpty());
    ASSERT_EQ(fleet.nodes.size(), 2U);
    EXPECT_EQ(fleet.nodes[1].name, "n2");
    ASSERT_EQ(fleet.metrics.size(), 2U);
    EXPECT_THAT(fleet.metrics[0].values, ElementsAre(1.5, IsNan()));
    EXPECT_THAT(fleet.metrics[1].values, ElementsAre(2, 3));
    EXPECT_FALSE(fleet.metrics[0].is_integer);
    EXPECT_TRUE(fleet.metrics[1].is_integer);
  }
}

TEST_F(FleetFiles, EachDamagedResultIsNamedByItsLineAndTheOthersAreKept) {
  const Fleet fleet = read(
      "{\"node\": \"good\", \"a/x\": 1}\r\n"
      "\r\n"
      "{\"node\": \"cut\", \"a/x\": 1\r\n"
      "{\"node\": \"empty\"}\n"
      "{\"node\": \"text\", \"a/x\": \"1,5\"}\n"
      "{\"node\": \"twice\", \"a/x\": 1, \"a/x\": 2}\n"
      "{\"a/x\": 1}\n"
      "{\"node\": \"good\", \"a/x\": -Infinity}\n");
  EXPECT_THAT(problems_of(fleet), ElementsAre("r.jsonl:3: node 'cut': the result is cut off, or is not a JSON object",
                                              "r.jsonl:4: node 'empty': the result has no value in it",
                                              "r.jsonl:5: node 'text': 'a/x' is not a number",
                                              "r.jsonl:6: node 'twice': 'a/x' is given twice",
                                              "r.jsonl:7: the result has no \"node\" that names it",
                                              HasSubstr("r.jsonl:8: node 'good': it has another result at ")));
  EXPECT_THAT(fleet.metrics.at(0).values, ElementsAre(1, IsNan(), IsNan(), IsNan(), -INFINITY));
}

TEST_F(FleetFiles, AFolderOfRunsIsOneFleetAndAnEmptyFileCostsOnlyItself) {
  write_by_rename(folder / "a/outputs/1/results-summary.jsonl", R"({"a/x": 1, "node": "n1"})");
  write_by_rename(folder / "a/outputs/1/nodes/n1/results-summary.json", "{\n\"a/x\": 1\n}");
  write_by_rename(folder / "b/results-summary.jsonl", "");
  write_by_rename(folder / "c/nodes/n3/results-summary.json", "{\n\"a/y\": 2\n}");
  const Fleet fleet = read_fleet({folder});
  ASSERT_EQ(fleet.nodes.size(), 2U);
  EXPECT_EQ(fleet.nodes[0].folder, folder / "a/outputs/1/nodes/n1");
  EXPECT_EQ(fleet.nodes[1].name, "n3");
  EXPECT_EQ(fleet.nodes[1].run, folder / "c");
  EXPECT_THAT(fleet.metrics.at(1).values, ElementsAre(IsNan(), 2));
  EXPECT_THAT(problems_of(fleet), ElementsAre("b/results-summary.jsonl:1: the file is empty"));
}

TEST_F(FleetFiles, WithNoReadableNodeItIsBadInput) {
  EXPECT_THAT([&] { read_fleet({folder}); }, ThrowsMessage<InputError>(HasSubstr("no results-summary.jsonl")));
  EXPECT_THAT([&] { read(R"([{"node": "a", "a/x": 1}])"); }, ThrowsMessage<InputError>(HasSubstr("JSON array")));
  EXPECT_THAT([&] { read("\n"); }, ThrowsMessage<InputError>(HasSubstr("r.jsonl:1: the file is empty")));
  EXPECT_THAT([&] { read_fleet({folder / "none"}); }, ThrowsMessage<InputError>(HasSubstr("No such file")));
}

}  // namespace
}  // namespace gpuvet::results
