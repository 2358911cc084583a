#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <csignal>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"

namespace gpuvet {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Files : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "gpuvet-files-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make " + pattern);
    folder_ = pattern;
  }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path& folder() const { return folder_; }
  std::string read_back(const std::string& bytes) const {
    write_by_rename(folder_ / "suite.yaml", bytes);
    return read_user_text(folder_ / "suite.yaml", 20);
  }

 private:
  fs::path folder_;
};

TEST_F(Files, UserTextIsTheSameHoweverItWasSaved) {
  for (const auto& bytes : {"k\xC3\xA9\n"s, "\xEF\xBB\xBFk\xC3\xA9\r\n"s, "k\xC3\xA9\r"s, "\xFF\xFEk\0\xE9\0\r\0\n\0"s,
                            "\xFE\xFF\0k\0\xE9\0\n"s, "k\0\xE9\0\n\0"s}) {
    EXPECT_EQ(read_back(bytes), "k\xC3\xA9\n") << printable(bytes);
  }
  EXPECT_EQ(read_back(""), "");
}

TEST_F(Files, ABadFileIsRefusedByNameAndCause) {
  const auto says = [](const char* cause) {
    return ThrowsMessage<InputError>(AllOf(HasSubstr("gpuvet-files-"), HasSubstr(cause)));
  };
  EXPECT_THAT([&] { read_back("abc\0def"s); }, says("not a text file"));
  EXPECT_THAT([&] { read_back("\xFF\xFEk"); }, says("not a text file"));
  EXPECT_THAT([&] { read_back(std::string(21, 'x')); }, says("larger than"));
  EXPECT_THAT([&] { read_user_text(folder() / "absent", 20); }, says("No such file"));
  EXPECT_THAT([&] { read_user_text(folder(), 20); }, says("Is a directory"));
}

TEST_F(Files, AWriteLeavesOnlyItsFileAndAFailedOneLeavesNothing) {
  write_by_rename(folder() / "a" / "b", "old and long");
  write_by_rename(folder() / "a" / "b", "new");
  EXPECT_THROW(write_by_rename(folder() / "a", "over a folder"), std::system_error);
  EXPECT_EQ(read_if_readable(folder() / "a" / "b"), "new");
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(folder()), {}), 2);
}

std::vector<std::string> lines_of(const std::vector<std::string>& writes, std::size_t max_line_bytes) {
  Pipe pipe = make_pipe();
  LineReader reader(max_line_bytes);
  std::vector<std::string> lines;
  const auto take = [&] {
    reader.fill(pipe.read.get());
    while (const auto line = reader.next()) lines.push_back(*line);
  };
  for (const auto& bytes : writes) {
    write_all(pipe.write.get(), bytes, "a pipe");
    take();
  }
  pipe.write.close();
  take();
  return lines;
}

RC_GTEST_PROP(Lines, DoNotDependOnHowTheBytesArrive, ()) {
  const auto piece = rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::elementOf("abc\n"s)));
  const auto writes = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(piece));
  RC_ASSERT(lines_of(writes, 5) == lines_of({join(writes, "")}, 5));
}

TEST(Lines, ALongLineComesInPiecesAndTheLastNeedsNoNewline) {
  EXPECT_THAT(lines_of({"1234\n\n123456", "789\nend"}, 4), ElementsAre("1234", "", "1234", "5678", "9", "end"));
}

/// Of a shell's standard output, which must be short.
std::string output_of(const std::string& script, const std::map<std::string, std::string>& environment = {}) {
  Pipe pipe = make_pipe();
  const pid_t child =
      spawn({.arguments = {"sh", "-c", script}, .environment = environment, .descriptors = {{1, pipe.write.get()}}});
  pipe.write.close();
  EXPECT_EQ(wait_for(child), 0);
  LineReader reader(1000);
  while (reader.fill(pipe.read.get()) != LineReader::State::ended) {
  }
  return reader.next().value_or("");
}

TEST(Process, AShellReadsAQuotedWordAsText) {
  for (const std::string word : {"it's", "$(echo x) `echo y` $PATH", "a;b|c>d", "*", "~", "\\\"", "#"}) {
    EXPECT_EQ(output_of("printf %s " + shell_quote(word)), word);
  }
}

TEST(Process, TheGivenVariablesLieOverOurOwn) {
  EXPECT_EQ(output_of(R"(echo "$HOME ${PATH:+path}")", {{"HOME", "a=b"}}), "a=b path");
}

TEST(Process, AChildDoesNotInheritAnIgnoredSignal) {
  const auto before = std::signal(SIGTERM, SIG_IGN);
  const int status = wait_for(spawn({.arguments = {"sh", "-c", "kill -TERM $$"}}));
  EXPECT_NE(std::signal(SIGTERM, before), SIG_ERR);
  EXPECT_EQ(describe_wait_status(status), "was killed by SIGTERM (15)");
}

TEST(Process, FailuresAreDescribed) {
  EXPECT_EQ(describe_wait_status(wait_for(spawn({.arguments = {"sh", "-c", "exit 2"}}))), "exited with status 2");
  EXPECT_THAT([] { spawn({.arguments = {"/no/such/program"}}); },
              ThrowsMessage<std::system_error>(HasSubstr("cannot run /no/such/program")));
}

}  // namespace
}  // namespace gpuvet
