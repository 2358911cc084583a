#include <gmock/gmock.h>
#include <sched.h>

#include <array>
#include <bit>
#include <cmath>
#include <set>

#include "workers/host/chain.hpp"
#include "workers/host/sizing.hpp"
#include "workers/host/streams.hpp"
#include "workers/sdk/job.hpp"

namespace gpuvet::host {
namespace {

constexpr std::array all_kernels{Kernel::copy, Kernel::scale,      Kernel::add,        Kernel::triad,
                                 Kernel::read, Kernel::update_3_1, Kernel::update_2_1, Kernel::update_1_1};

TEST(Kernels, ComputeTheirFormulaWithEveryInstructionSetAndStayInBounds) {
  // Not a whole number of cache lines, so that the scalar end runs too.
  constexpr std::size_t count = 29;
  // For each of all_kernels, a, b and c as multiples of the index, from 1, 2 and 7.
  constexpr std::array<std::array<double, 3>, 8> expected{
      {{1, 2, 1}, {1, 21, 7}, {1, 2, 3}, {23, 2, 7}, {1, 2, 7}, {1, 2, -4}, {1, 2, -6}, {1, 2, -7}}};
  constexpr std::array<double, 3> initial{1, 2, 7};
  for (const Instructions instructions : supported_instructions()) {
    for (std::size_t which = 0; which < all_kernels.size(); ++which) {
      SCOPED_TRACE(fmt::format("instructions {}, kernel {}", static_cast<int>(instructions), which));
      alignas(64) std::array<std::array<double, 32>, 3> data{};
      std::uint64_t sum = 0;
      for (std::size_t i = 0; i < 32; ++i) {
        for (std::size_t array = 0; array < 3; ++array) data[array][i] = initial[array] * static_cast<double>(i);
        if (i < count) sum += std::bit_cast<std::uint64_t>(data[0][i]);
      }
      const Arrays arrays{.a = data[0].data(), .b = data[1].data(), .c = data[2].data(), .count = count};
      EXPECT_EQ(run_kernel(instructions, all_kernels[which], arrays), all_kernels[which] == Kernel::read ? sum : 0);
      for (std::size_t i = 0; i < 32; ++i) {
        const auto& factors = i < count ? expected[which] : initial;
        for (std::size_t array = 0; array < 3; ++array) {
          EXPECT_EQ(data[array][i], factors[array] * static_cast<double>(i));
        }
      }
    }
  }
}

class OnThisMachine : public testing::Test {
 protected:
  Topology topology;
  StreamsLayout layout{.cpus = spread(topology.cpus(), 3), .elements = 1003};
};

TEST_F(OnThisMachine, EachThreadRunsOnItsOwnCpu) {
  Team team(topology, layout.cpus);
  std::vector<int> seen(team.size(), -1);
  team.run([&](std::size_t member) { seen[member] = sched_getcpu(); });
  for (std::size_t member = 0; member < team.size(); ++member) EXPECT_EQ(seen[member], layout.cpus[member].number);
}

TEST_F(OnThisMachine, ACpuThatCannotBeHadIsAnError) {
  EXPECT_THROW(Team(topology, {layout.cpus[0], Cpu{.number = 100000}}), sdk::JobError);
}

TEST_F(OnThisMachine, MemoryThatCannotBePlacedIsAnError) {
  Buffer buffer(4096);
  EXPECT_THROW(buffer.place(topology, {1023}, layout.cpus[0]), sdk::JobError);
}

TEST_F(OnThisMachine, SoundArraysPassAfterAnyNumberOfPasses) {
  for (const std::int64_t passes : {1, 2, 101}) {
    Streams streams(topology, layout, 1);
    for (const Kernel kernel : all_kernels) {
      streams.run(kernel, passes);
      EXPECT_EQ(streams.count_wrong(kernel), 0U);
    }
  }
}

TEST_F(OnThisMachine, OneWrongBitInTheOutputIsCaughtForEveryKernel) {
  for (const Kernel kernel : all_kernels) {
    Streams streams(topology, layout, 1);
    const Arrays& last = streams.part(layout.cpus.size() - 1);
    const auto damage = [&](double* array) { array[last.count - 1] = std::nextafter(array[last.count - 1], 0); };
    if (kernel == Kernel::read) damage(last.a);
    streams.run(kernel, 2);
    for (double* const array : {last.a, last.b, last.c}) damage(array);
    EXPECT_EQ(streams.count_wrong(kernel), 1U) << static_cast<int>(kernel);
  }
}

TEST_F(OnThisMachine, ANaNInTheInputIsCaught) {
  Streams streams(topology, layout, 1);
  streams.part(0).b[0] = std::nan("");
  streams.run(Kernel::triad, 1);
  EXPECT_EQ(streams.count_wrong(Kernel::triad), 1U);
}

TEST_F(OnThisMachine, TheSeedDecidesTheData) {
  const auto first_value = [&](std::uint64_t seed) { return Streams(topology, layout, seed).part(0).a[0]; };
  EXPECT_EQ(first_value(1), first_value(1));
  EXPECT_NE(first_value(1), first_value(2));
}

TEST_F(OnThisMachine, BytesAreCountedAsStreamCountsThem) {
  const Streams streams(topology, layout, 1);
  std::vector<double> arrays;
  arrays.reserve(all_kernels.size());
  for (const Kernel kernel : all_kernels) arrays.push_back(streams.bytes_moved(kernel) / (1003 * 8));
  EXPECT_THAT(arrays, testing::ElementsAre(2, 2, 3, 3, 1, 4, 3, 2));
}

TEST(Chain, VisitsEveryLineInOneCycleAndOutOfOrder) {
  std::vector<std::uint64_t> words(800);
  Chain chain(words, 1);
  std::set<std::uint64_t> visited;
  int neighbours = 0;
  for (std::uint64_t word = 0; visited.insert(word).second; word = words.at(word)) {
    if (words.at(word) == word + 8) ++neighbours;
  }
  EXPECT_EQ(visited.size(), 100U);
  EXPECT_LT(neighbours, 10);
  EXPECT_TRUE(chain.chase(37));
  EXPECT_TRUE(chain.chase(1000));
}

TEST(Chain, AWrongLinkIsCaughtEvenIfItLeadsOutOfBounds) {
  for (const std::uint64_t flipped : {std::uint64_t{8}, std::uint64_t{1} << 50U}) {
    std::vector<std::uint64_t> words(800);
    Chain chain(words, 1);
    words[400] ^= flipped;
    bool sound = true;
    for (int chase = 0; chase < 10; ++chase) sound = chain.chase(10) && sound;
    EXPECT_FALSE(sound);
  }
}

}  // namespace
}  // namespace gpuvet::host
