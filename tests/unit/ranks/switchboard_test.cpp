#include "workers/ranks/switchboard.hpp"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "protocol/return_code.hpp"

namespace gpuvet::ranks {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Seconds stall{0.3};
constexpr Seconds long_enough{20};

/// Ranks 0 and 1 on node a, and rank 2 on node b.
class ThreeRanks : public testing::Test {
 protected:
  ThreeRanks() {
    const std::vector<Member> members{{"a"}, {"a"}, {"b"}};
    Company lead{members, std::vector<Line>(3)};
    for (std::size_t rank = 1; rank < 3; ++rank) {
      std::array<int, 2> ends{};
      EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
      lead.lines[rank] = Line(Descriptor(ends[0]));
      Company own{members, {}};
      own.lines.emplace_back(Descriptor(ends[1]));
      ranks.at(rank).emplace(std::move(own), static_cast<int>(rank), stall);
    }
    ranks[0].emplace(std::move(lead), 0, stall);
  }

  void enter_all_but(std::size_t laggard) {
    for (std::size_t rank = 0; rank < 3; ++rank) {
      ranks.at(rank)->turn_to(rank == laggard ? "its own work" : "the sum", {}, rank == laggard ? 0 : 1);
    }
  }

  std::string message_of(std::size_t rank, int code = return_code::timeout) {
    const Problem problem = ranks.at(rank)->failure(long_enough).value_or(Problem{});
    EXPECT_EQ(problem.return_code, code);
    return problem.message;
  }

  Situation situation_of(std::size_t rank) {
    return ranks.at(rank)->failure(long_enough).value_or(Problem{}).situation;
  }

  std::array<std::optional<Switchboard>, 3> ranks;
};

TEST_F(ThreeRanks, ValuesReachAllOrOnlyRankZero) {
  // Larger than a socket's buffer.
  const std::string large(mib, 'x');
  for (const bool for_all : {true, false}) {
    ranks[2]->give(large, for_all);
    ranks[0]->give(nullptr, for_all);
    ranks[1]->give(1, for_all);
    const Json all = Json::array({nullptr, 1, large});
    EXPECT_TRUE(ranks[0]->take(long_enough) == all);
    for (const std::size_t rank : {1U, 2U})
      EXPECT_TRUE(ranks.at(rank)->take(long_enough) == (for_all ? all : Json::array()));
  }
}

TEST_F(ThreeRanks, OneThatIsBehindIsNamedAndTheOthersOnlyWaited) {
  enter_all_but(2);
  EXPECT_THAT(message_of(0), AllOf(StartsWith("waited for rank 2 on b in the sum"), HasSubstr("in its own work")));
  EXPECT_EQ(message_of(1), message_of(0));
  EXPECT_THAT(message_of(2), StartsWith("rank 2 on b is behind the others, stuck in its own work"));
  EXPECT_EQ(situation_of(0), (Situation{Situation::Kind::waited, {"b"}}));
  EXPECT_EQ(situation_of(2), Situation{Situation::Kind::behind});
}

TEST_F(ThreeRanks, RankZeroCanBeTheOneBehind) {
  enter_all_but(0);
  EXPECT_THAT(message_of(0), StartsWith("rank 0 on a is behind"));
  EXPECT_THAT(message_of(2), StartsWith("waited for rank 0 on a "));
}

TEST_F(ThreeRanks, WhenAllWaitNoOneIsSingledOut) {
  enter_all_but(3);
  for (const std::size_t rank : {0U, 1U, 2U}) {
    EXPECT_THAT(message_of(rank),
                AllOf(StartsWith("all ranks are waiting in the sum"), HasSubstr("ranks 0, 1 on a and rank 2 on b")));
    EXPECT_EQ(situation_of(rank), Situation{});
  }
}

TEST_F(ThreeRanks, OneThatIsSlowButMovesIsWaitedFor) {
  enter_all_but(2);
  for (const auto start = Clock::now(); since(start) < 4 * stall; ranks[2]->beat()) {
    ASSERT_FALSE(ranks[0]->failure(stall / 20));
  }
  EXPECT_THAT(message_of(0), StartsWith("waited for rank 2"));
}

TEST_F(ThreeRanks, AnAllowancePutsTheVerdictOff) {
  enter_all_but(2);
  ranks[2]->turn_to("its own work", 4 * stall, 0);
  EXPECT_FALSE(ranks[0]->failure(3 * stall));
  EXPECT_THAT(message_of(0), StartsWith("waited for rank 2"));
}

TEST_F(ThreeRanks, AFailureReachesAllWithItsCause) {
  ranks[2]->fail({.return_code = return_code::device_not_found, .message = "no GPU"});
  EXPECT_EQ(message_of(2, return_code::device_not_found), "no GPU");
  EXPECT_THAT(message_of(1, return_code::exception), AllOf(StartsWith("waited for rank 2 on b"), HasSubstr("no GPU")));
}

TEST_F(ThreeRanks, OneThatHasLeftIsMissedOnlyWhenItIsNeeded) {
  for (auto& rank : ranks) rank->turn_to("its own work", long_enough, 0);
  ranks[2].reset();
  EXPECT_FALSE(ranks[0]->failure(stall));
  ranks[0]->give(0, true);
  EXPECT_THAT(message_of(1, return_code::exception), AllOf(StartsWith("waited for rank 2 on b"), HasSubstr("ended")));
}

TEST(LoneRank, ThatIsStuckForGoodHasItsProcessEndedWithAProblem) {
  const auto hang = [] {
    ::setenv("GPUVET_EVENT_FD", "2", 1);
    Switchboard board({{{"a"}}, std::vector<Line>(1)}, 0, stall);
    board.turn_to("a kernel", {}, 0);
    std::this_thread::sleep_for(long_enough);
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(0), "124.*rank 0 on a is stuck in a kernel.*\"end\"");
}

}  // namespace
}  // namespace gpuvet::ranks
