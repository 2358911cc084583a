#include <gmock/gmock.h>

#include "protocol/events.hpp"

namespace gpuvet {
namespace {

Situation situation_told(Json event) {
  event["event"] = "problem";
  return std::get<Problem>(parse_event(dump_json(event))).situation;
}

TEST(Situations, ReadBackWhateverTheMessageSays) {
  using enum Situation::Kind;
  for (const Situation& situation : {Situation{waited, {"n1", "n2"}}, Situation{behind}, Situation{batch_too_large}}) {
    const Problem problem{.return_code = 4, .message = "waited for rank 7 on n7 in set-up", .situation = situation};
    EXPECT_EQ(std::get<Problem>(parse_event(to_line(problem))).situation, situation);
  }
}

TEST(Situations, AnOrdinaryProblemHasNoMoreFieldsThanBefore) {
  EXPECT_EQ(Json::parse(to_line(Problem{4, "no"})),
            Json::parse(R"({"event": "problem", "return_code": 4, "message": "no"})"));
}

TEST(Situations, OfEarlierReleasesAreReadFromTheirWords) {
  using enum Situation::Kind;
  for (const auto& [message, situation] : std::vector<std::pair<const char*, Situation>>{
           {"waited for ranks 0, 1 on n1 and rank 2 on n10 and 3 more in allreduce, which failed: on n5 in turn",
            {waited, {"n1", "n10"}}},
           {"waited for rank 2 on b in the sum, which is behind the others, stuck in set-up", {waited, {"b"}}},
           {"waited for rank 1 of 3 at 127.0.0.1:29500 for 60 s; see why in the other ranks' logs", {waited}},
           {"rank 2 on b is behind the others, stuck in set-up for 60 s", {behind}},
           {"all ranks are waiting in the sum, and nothing has moved for 60 s: rank 0 on a and rank 1 on b", {}},
           {"", {}}}) {
    EXPECT_EQ(situation_told({{"message", message}}), situation) << message;
  }
}

TEST(Situations, AKindThatIsNotOursIsSkipped) {
  for (const Json& kind : {Json("melted"), Json(3)}) {
    EXPECT_EQ(situation_told({{"message", "no"}, {"kind", kind}, {"nodes", 2}}), Situation{});
  }
}

}  // namespace
}  // namespace gpuvet
