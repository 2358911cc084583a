#include <gmock/gmock.h>

#include "base/files.hpp"
#include "fuzz/targets.hpp"

namespace gpuvet::fuzz {
namespace {

/// The corpus has seeds, which are sound input, and what the fuzzer has found, in files named for what must happen.
TEST(Corpus, EachFileIsAcceptedOrRefusedAsItsNameSays) {
  for (const Target& target : targets()) {
    const fs::path folder = fs::path(GPUVET_SOURCE_DIR) / "tests/fuzz/corpus" / target.name;
    EXPECT_FALSE(fs::is_empty(folder)) << folder;
    for (const fs::path& file : fs::directory_iterator(folder)) {
      const bool is_sound = !file.filename().string().starts_with("refused-");
      EXPECT_NO_THROW(EXPECT_EQ(target.feed(read_if_readable(file).value_or("")), is_sound) << file) << file;
    }
  }
}

}  // namespace
}  // namespace gpuvet::fuzz
