#include "workers/host/sizing.hpp"

#include <gmock/gmock.h>

#include "base/units.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

/// 2 nodes of 2 caches of 2 cores, whose second hardware threads are numbered 8 to 15.
std::vector<Cpu> server() {
  std::vector<Cpu> cpus;
  for (int core = 0; core < 8; ++core) {
    for (const int number : {core, core + 8}) {
      cpus.push_back({.number = number, .core = core, .node = core / 4, .cache = core / 2, .cache_bytes = 32 * mib});
    }
  }
  return cpus;
}

std::vector<int> numbers_of(const std::vector<Cpu>& cpus) {
  std::vector<int> numbers(cpus.size());
  std::ranges::transform(cpus, numbers.begin(), &Cpu::number);
  return numbers;
}

TEST(Spread, TakesOneCpuOfEachPhysicalCore) {
  EXPECT_THAT(numbers_of(spread(server(), 100)), testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(Spread, UnderAQuotaReachesEveryNodeAndThenEveryCache) {
  EXPECT_THAT(numbers_of(spread(server(), 2)), ElementsAre(0, 4));
  EXPECT_THAT(numbers_of(spread(server(), 4)), ElementsAre(0, 4, 2, 6));
}

TEST(Selection, KeepsTheListedCores) { EXPECT_THAT(numbers_of(select_cpus(server(), {9, 0})), ElementsAre(9, 0)); }

TEST(Selection, NamesWhatIsMissingAndWhatThereIs) {
  EXPECT_THAT([] { select_cpus(server(), {0, 170}); },
              ThrowsMessage<sdk::JobError>(AllOf(HasSubstr("core 170"), HasSubstr("(0-15)"))));
  EXPECT_THAT(([] { select_nodes({0, 1, 3}, {2}); }),
              ThrowsMessage<sdk::JobError>(AllOf(HasSubstr("node 2"), HasSubstr("(0-1,3)"))));
}

TEST(Selection, RefusesACoreListedTwice) {
  EXPECT_THAT([] { select_cpus(server(), {1, 1}); }, ThrowsMessage<sdk::JobError>(HasSubstr("twice")));
}

TEST(DefaultArray, IsFourTimesTheCachesInUse) {
  EXPECT_EQ(default_array_bytes(server(), 3, 100 * gib), 512 * mib);
  EXPECT_EQ(default_array_bytes(spread(server(), 2), 3, std::nullopt), 256 * mib);
  EXPECT_THAT(caveats(server(), 16, 512 * mib), IsEmpty());
}

TEST(DefaultArray, ShrinksToHalfOfTheMemoryWithACaveat) {
  const auto bytes = default_array_bytes(server(), 3, 1200 * mib);
  EXPECT_EQ(bytes, 200 * mib);
  EXPECT_THAT(caveats(server(), 16, bytes), ElementsAre(HasSubstr("partly those of the cache")));
}

TEST(DefaultArray, NeverShrinksIntoTheCache) {
  EXPECT_THROW(default_array_bytes(server(), 3, 300 * mib), sdk::JobError);
}

TEST(Caveats, MentionThreadsBeyondTheQuota) {
  EXPECT_THAT(caveats(server(), 4, gib), ElementsAre(HasSubstr("quota of 4")));
}

TEST(RequireMemory, LeavesAMarginAndNamesTheSize) {
  EXPECT_NO_THROW(require_memory("size 8", 800 * mib, 1000 * mib));
  EXPECT_THAT([] { require_memory("size 9", 990 * mib, 1000 * mib); },
              ThrowsMessage<sdk::JobError>(HasSubstr("size 9 needs 990 MiB")));
  EXPECT_THROW(require_memory("size 10", 1e30, std::nullopt), sdk::JobError);
}

}  // namespace
}  // namespace gpuvet::host
