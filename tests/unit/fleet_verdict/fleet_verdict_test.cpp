#include "judge/fleet/fleet_verdict.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "judge/fleet/host_names.hpp"
#include "judge/fleet/pair_rates.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge {
namespace {

using results::Absence;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Events = std::vector<Event>;

Events ended(Ending ending, Events events = {}) {
  events.insert(events.begin(), Launched{});
  events.emplace_back(
      Closed{.ending = ending, .return_code = ending == Ending::exited ? 0 : 4, .message = "so it ended"});
  return events;
}
Events measured(double value, const char* metric = "copy_bw") {
  return ended(Ending::exited, {Figure{.metric = metric, .value = value, .unit = "GB/s", .better = Better::higher}});
}
/// As the run folders of earlier releases have it, where the words are all that tells the situation.
Event in_words(const char* message, int code) { return parse_event(to_line(Problem{code, message})); }
Events complained(const char* message, int code = return_code::exception) {
  return ended(Ending::exited, {in_words(message, code)});
}
Events wrong() { return ended(Ending::exited, {Mismatch{.message = "a bit flipped"}}); }

/// Nodes n0, n1 and so on.
class StagedFleet {
 public:
  explicit StagedFleet(std::size_t count) : nodes(count) {
    for (std::size_t place = 0; place < count; ++place) record.nodes.push_back(fmt::format("n{}", place));
  }

  void alone(const std::function<Events(std::size_t)>& events, const char* key = "own") {
    for (std::size_t place = 0; place < nodes.size(); ++place) {
      add(place, {.key = key, .benchmark = key, .folder = job_folder(key, 0)}, events(place));
    }
  }

  /// One step of one group. `events` is asked by the place of the node.
  void together(const network::Group& group, const std::function<Events(std::size_t)>& events,
                const char* key = "joined", const std::string& retest_of = "") {
    for (int rank = 0; rank < std::ssize(group); ++rank) {
      add(group[rank],
          {.key = retest_of.empty() ? key : retest_of + ":again",
           .benchmark = key,
           .folder = job_folder(key, 0),
           .launcher = Launcher::torch_distributed,
           .world_rank = rank,
           .team = Team{record.steps.size(), 0, rank, static_cast<int>(group.size()), static_cast<int>(group.size())}},
          events(group[rank]));
    }
    record.steps.push_back({key, {group}, retest_of});
  }

  /// Every pair, and then the second measurements that blame asks for. `events` is asked by node and partner.
  void scan(const std::function<Events(std::size_t, std::size_t)>& events, const char* key = "tcp-bw") {
    const auto run = [&](const network::Group& pair, const std::string& retest_of) {
      together(pair, [&](std::size_t node) { return events(node, pair[0] + pair[1] - node); }, key, retest_of);
    };
    for (std::size_t first = 0; first < nodes.size(); ++first) {
      for (std::size_t second = first + 1; second < nodes.size(); ++second) run({first, second}, "");
    }
    for (std::vector<links::Retest> retests; !(retests = links::next_retests(judged().scan)).empty();) {
      for (const links::Retest& retest : retests) {
        for (const network::Group& pair : retest.pairs) run(pair, retest.key);
      }
    }
  }

  FleetVerdict judged() const {
    const auto load = [&](std::size_t place) {
      if (place == unreadable) throw InputError("node.json is cut off");
      results::NodeRun node = nodes[place];
      node.run.record = {.command = record.command, .node = record.nodes[place], .state = record.state};
      node.run.node.inventory.node = "localhost";
      node.was_surveyed = !node.run.node.jobs.empty();
      return node;
    };
    return judge_fleet(record, "/nonexistent", load, {});
  }

  /// "<node> <code>" of each warning and worse.
  std::vector<std::string> told() const {
    std::vector<std::string> lines;
    for (const Finding& one : judged().verdict.findings) {
      if (one.status >= Status::warn) lines.push_back((one.node.empty() ? "-" : one.node) + ' ' + one.code);
    }
    return lines;
  }
  Outcome outcome() const { return judged().verdict.outcome(); }
  std::vector<std::string> bad() const { return judged().bad_nodes; }

  results::RunRecord record{.command = "run", .node = "login", .state = results::RunState::complete};
  std::vector<results::NodeRun> nodes;
  std::optional<std::size_t> unreadable;

 private:
  void add(std::size_t place, PlannedJob job, const Events& events) {
    nodes[place].run.node.jobs.push_back(results::collect(std::move(job), events));
  }
};

constexpr const char* all_reduce = "allreduce_268435456_busbw";

Events usual(std::size_t node) { return measured(100 + (0.1 * static_cast<double>(node % 5))); }
Events usual_pair(std::size_t node, std::size_t partner) {
  return measured(10 + (0.01 * static_cast<double>((node + partner) % 5)), "tcp_bw");
}
/// `odd` on one node, and `others` on the rest.
auto but(std::size_t place, const Events& odd, const Events& others) {
  return [=](std::size_t node) { return node == place ? odd : others; };
}

TEST(FleetVerdict, ASoundFleetOfAnySizePasses) {
  for (const std::size_t count : {1, 2, 4, 5, 40}) {
    StagedFleet fleet(count);
    fleet.alone(usual);
    EXPECT_EQ(fleet.outcome(), Outcome::pass) << count;
    EXPECT_THAT(fleet.bad(), IsEmpty());
  }
}

TEST(FleetVerdict, ANodeSlowerThanItsLikeIsBad) {
  StagedFleet fleet(8);
  fleet.alone([](std::size_t node) { return node == 3 ? measured(60) : usual(node); });
  EXPECT_THAT(fleet.told(), ElementsAre("n3 slow"));
  EXPECT_THAT(fleet.bad(), ElementsAre("n3"));
  const FleetFigure figure = fleet.judged().figures.at(0);
  EXPECT_EQ(std::tuple(figure.name, figure.range.low, figure.worst), std::tuple("own/copy_bw", 60.0, "n3"));
}

TEST(FleetVerdict, NeitherWallTimesNorFiguresOfSeveralNodesAreCompared) {
  StagedFleet fleet(8);
  fleet.alone(but(3, measured(1, "wall_time"), measured(100, "wall_time")), "command");
  for (std::size_t node = 0; node < 8; node += 2) fleet.together({node, node + 1}, but(2, measured(1), measured(100)));
  EXPECT_EQ(fleet.outcome(), Outcome::pass);
}

TEST(FleetVerdict, ACrashIsToldOnceAndIsNoFailure) {
  StagedFleet fleet(8);
  fleet.alone(but(2, ended(Ending::crashed), measured(100)));
  EXPECT_THAT(fleet.told(), ElementsAre("n2 worker-crashed"));
  EXPECT_EQ(fleet.outcome(), Outcome::incomplete);
  EXPECT_THAT(fleet.bad(), ElementsAre("n2"));
}

TEST(FleetVerdict, AnAbsenceStandsForTheJobsNotRunAndEarlierFaultsStay) {
  StagedFleet fleet(8);
  fleet.alone(but(1, wrong(), measured(100)), "first");
  fleet.alone(but(1, {Launched{}}, measured(100)), "second");
  fleet.alone(but(1, {}, measured(100)), "third");
  fleet.nodes[1].absence = Absence{Absence::Kind::lost, "it fell silent"};
  fleet.nodes[6] = {.absence = Absence{Absence::Kind::login_refused, "Permission denied"}};
  EXPECT_THAT(fleet.told(), ElementsAre("n1 wrong-answer", "n1 host-lost", "n6 login-refused"));
  EXPECT_THAT(fleet.bad(), ElementsAre("n1", "n6"));
  EXPECT_EQ(fleet.judged().nodes.fleet.nodes.size(), 8);
}

TEST(FleetVerdict, AnInterruptAndUnreadableFilesMakeNoNodeBad) {
  StagedFleet fleet(4);
  fleet.record.state = results::RunState::interrupted;
  fleet.alone(usual);
  EXPECT_THAT(fleet.told(), ElementsAre("- interrupted"));
  fleet.together({0, 1}, but(0, complained("connection reset"), ended(Ending::interrupted)));
  fleet.nodes[2] = {.absence = Absence{Absence::Kind::interrupted}};
  fleet.unreadable = 3;
  EXPECT_THAT(fleet.told(), ElementsAre("n1 interrupted", "n2 interrupted", "n3 unreadable"));
  EXPECT_THAT(fleet.bad(), IsEmpty());
}

TEST(FleetVerdict, ThePartnersOfALostNodeAreNotBlamedHoweverTheyEnd) {
  for (const Events& partner : {ended(Ending::aborted), ended(Ending::crashed), ended(Ending::timed_out), Events{},
                                complained("connection reset"), complained("waited for rank 1")}) {
    StagedFleet fleet(2);
    fleet.together({0, 1}, but(1, {Launched{}}, partner));
    fleet.nodes[1].absence = Absence{};
    EXPECT_THAT(fleet.told(), ElementsAre("n1 host-lost", "- partner-failed"));
    EXPECT_THAT(fleet.bad(), ElementsAre("n1"));
  }
}

TEST(FleetVerdict, TheNodeThatCrashedInAGroupIsTheOnlyBadOne) {
  for (const Events& others : {ended(Ending::aborted), complained("connection reset"), ended(Ending::timed_out),
                               ended(Ending::crashed, {in_words("waited for rank 2", return_code::timeout)})}) {
    StagedFleet fleet(4);
    fleet.together({0, 1, 2, 3}, but(2, ended(Ending::crashed), others));
    EXPECT_THAT(fleet.told(), ElementsAre("n2 worker-crashed", "- partner-failed"));
    EXPECT_THAT(fleet.bad(), ElementsAre("n2"));
  }
}

TEST(FleetVerdict, TheFirstToTimeOutIsNotTakenForTheOneThatHung) {
  StagedFleet fleet(3);
  fleet.together({0, 1, 2}, but(0, ended(Ending::timed_out), ended(Ending::aborted)));
  fleet.together({0, 1}, but(0, complained("waited for rank 1"), ended(Ending::aborted)));
  EXPECT_THAT(fleet.told(), ElementsAre("- timeout"));
  EXPECT_THAT(fleet.bad(), IsEmpty());
}

TEST(FleetVerdict, TheOneThatAllOthersWaitedForHung) {
  StagedFleet fleet(3);
  fleet.together({0, 1, 2}, but(1, ended(Ending::aborted), complained("waited for the others")));
  EXPECT_THAT(fleet.told(), ElementsAre("n1 timeout", "- partner-failed"));
}

TEST(FleetVerdict, AnErrorOfAllRanksIsToldOnce) {
  StagedFleet fleet(300);
  network::Group all(300);
  std::ranges::generate(all, [next = std::size_t{0}]() mutable { return next++; });
  fleet.together(all, [](std::size_t) { return ended(Ending::not_started); });
  EXPECT_THAT(fleet.told(), ElementsAre("- not-started"));
  EXPECT_THAT(fleet.judged().verdict.findings.at(0).message, HasSubstr("on n[0-299]"));
  EXPECT_THAT(fleet.bad(), IsEmpty());
}

TEST(FleetVerdict, AGroupThatWasNeverLaunchedKeepsTheRunFromPassing) {
  StagedFleet fleet(2);
  fleet.alone(usual);
  fleet.together({0, 1}, [](std::size_t) { return Events{}; });
  EXPECT_THAT(fleet.told(), ElementsAre("- not-run"));
}

TEST(FleetVerdict, ASlowNodeIsBadAndTheEndsOfASlowLinkAreNot) {
  StagedFleet node(8);
  node.scan([](std::size_t a, std::size_t b) { return a == 5 || b == 5 ? measured(5, "tcp_bw") : usual_pair(a, b); });
  EXPECT_THAT(node.bad(), ElementsAre("n5"));

  StagedFleet link(8);
  link.scan([](std::size_t a, std::size_t b) { return a * b == 35 ? measured(5, "tcp_bw") : usual_pair(a, b); });
  EXPECT_EQ(link.outcome(), Outcome::fail);
  EXPECT_THAT(link.bad(), IsEmpty());
  const PairRates rates = pair_rates(link.judged().scan).at(0);
  const PairRate& slowest = rates.pairs.front();
  EXPECT_EQ(std::tuple(rates.pairs.size(), slowest.first, slowest.second, slowest.was_retested),
            std::tuple(28, 5, 7, true));
}

TEST(FleetVerdict, ThePartnersOfANodeThatHangsInEveryPairAreNotBlamed) {
  for (const Events& partner : {ended(Ending::timed_out), complained("cannot connect")}) {
    StagedFleet fleet(6);
    fleet.scan([&](std::size_t a, std::size_t b) {
      if (a == 4) return ended(Ending::aborted);
      return b == 4 ? partner : usual_pair(a, b);
    });
    EXPECT_THAT(fleet.told(), UnorderedElementsAre("n4 failing-node", "- partner-failed"));
  }
}

TEST(FleetVerdict, AFirewallOnAllNodesMakesNoneBad) {
  StagedFleet fleet(6);
  fleet.scan(
      [](std::size_t a, std::size_t b) { return a > b ? complained("cannot connect") : ended(Ending::aborted); });
  EXPECT_EQ(fleet.outcome(), Outcome::incomplete);
  EXPECT_THAT(fleet.bad(), IsEmpty());
}

TEST(FleetVerdict, WrongDataIsPinnedOnTheNodeThatItsPairsShare) {
  StagedFleet fleet(6);
  fleet.scan([](std::size_t a, std::size_t b) { return b == 4 ? wrong() : usual_pair(a, b); });
  EXPECT_THAT(fleet.bad(), ElementsAre("n4"));

  StagedFleet all(3);
  all.together({0, 1, 2}, [](std::size_t) { return wrong(); });
  EXPECT_THAT(all.told(), ElementsAre("- wrong-answer"));
  EXPECT_EQ(all.outcome(), Outcome::fail);
}

TEST(FleetVerdict, AHostThatIsDownDoesNotMakeItsCallersBad) {
  StagedFleet fleet(6);
  fleet.alone([](std::size_t) { return complained("no connection to n5 could be made"); });
  for (results::NodeRun& node : fleet.nodes) node.run.node.jobs.front().job.parameters["hostfile"] = nullptr;
  fleet.nodes[5] = {.absence = Absence{Absence::Kind::unreachable}};
  EXPECT_THAT(fleet.told(), ElementsAre("n5 host-unreachable", "- job-error"));
}

TEST(FleetVerdict, TheRankThatARollCallNamesHungIfItBearsThatOut) {
  const Events waited = complained("waited for rank 1 on n1 in allreduce, which did not answer a roll call");
  const Events behind = complained("rank 1 on n1 is behind the others, stuck in set-up", return_code::timeout);
  const Events cancelled = ended(Ending::aborted, {Problem{return_code::interrupted, "cancelled"}});
  const Events waited_too = complained("waited for rank 0 on n0 in allreduce, which did not answer a roll call");
  for (const char* key : {"joined", "nccl-bw"}) {
    for (const auto& [second, is_bad] :
         {std::pair(ended(Ending::aborted), true), {behind, true}, {cancelled, false}, {waited_too, false}}) {
      StagedFleet pair(2);
      pair.together({0, 1}, but(1, second, waited), key);
      EXPECT_EQ(pair.bad(), is_bad ? std::vector<std::string>{"n1"} : std::vector<std::string>{}) << key;
    }
  }
  StagedFleet in_mpi(2);
  in_mpi.together({0, 1}, but(0, waited, ended(Ending::aborted)));
  in_mpi.nodes[1].run.node.jobs.front().job.launcher = Launcher::mpi;
  EXPECT_THAT(in_mpi.bad(), IsEmpty());

  StagedFleet all(12);
  all.together({0, 1, 10, 11}, but(0, waited, ended(Ending::aborted)));
  EXPECT_THAT(all.bad(), ElementsAre("n1"));
}

TEST(FleetVerdict, TheRankThatHungIsFoundWhateverWordsTheRanksUse) {
  const auto stalled = [](const Situation& situation) {
    return ended(Ending::exited,
                 {Problem{.return_code = return_code::timeout, .message = "?", .situation = situation}});
  };
  const Events waited = stalled({Situation::Kind::waited, {"n1"}});
  for (const Events& second : {ended(Ending::aborted), stalled({Situation::Kind::behind})}) {
    StagedFleet pair(2);
    pair.together({0, 1}, but(1, second, waited));
    EXPECT_THAT(pair.bad(), ElementsAre("n1"));
  }
  StagedFleet unnamed(2);
  unnamed.together({0, 1}, but(1, ended(Ending::aborted), stalled({Situation::Kind::waited})));
  EXPECT_THAT(unnamed.bad(), IsEmpty());
}

TEST(FleetVerdict, SlowTcpFailsNoNodeWhoseWorkTakesAnotherWay) {
  for (const double rate : {40.0, 20.0}) {
    StagedFleet fleet(6);
    fleet.scan(
        [](std::size_t a, std::size_t b) { return a == 5 || b == 5 ? measured(1, "tcp_bw") : usual_pair(a, b); });
    fleet.scan([&](std::size_t a, std::size_t b) { return measured(a == 5 || b == 5 ? rate : 40, all_reduce); },
               "nccl-bw");
    EXPECT_EQ(fleet.outcome(), rate == 40 ? Outcome::warn : Outcome::fail);
    EXPECT_EQ(fleet.bad().size(), rate == 40 ? 0 : 1);
  }
}

TEST(FleetVerdict, PairsThatAreAllFarBelowTheirPortsDoNotPass) {
  for (const double rate : {20.0, 2.0}) {
    StagedFleet fleet(4);
    for (results::NodeRun& node : fleet.nodes) node.run.node.inventory.adapters = {{.name = "a", .rate_gbit = 400}};
    fleet.scan([&](std::size_t, std::size_t) { return measured(rate, all_reduce); }, "nccl-bw");
    EXPECT_EQ(fleet.told(), rate == 2 ? std::vector<std::string>{"- slow-fabric"} : std::vector<std::string>{});
  }
}

/// `success_rate` is asked by caller and host.
StagedFleet calling(const std::function<double(std::size_t, std::size_t)>& success_rate) {
  StagedFleet fleet(5);
  fleet.alone(
      [&](std::size_t caller) {
        Events events;
        for (std::size_t host = 0; host < 5; ++host) {
          const double rate = host == caller ? 100 : success_rate(caller, host);
          events.emplace_back(Figure{.metric = fmt::format("n{}_success_rate", host), .value = rate});
          if (rate == 0) events.emplace_back(Problem{return_code::tool_failed, fmt::format("no way to n{}", host)});
        }
        return ended(Ending::exited, events);
      },
      "tcp-connectivity");
  for (results::NodeRun& node : fleet.nodes) node.run.node.jobs.front().job.parameters["hostfile"] = nullptr;
  return fleet;
}

TEST(FleetVerdict, ANodeThatReachesNobodyOrThatNobodyReachesIsBad) {
  EXPECT_THAT(calling([](auto caller, auto) { return caller == 2 ? 0 : 100; }).told(), ElementsAre("n2 cut-off"));
  EXPECT_THAT(calling([](auto, auto host) { return host == 2 ? 0 : 100; }).bad(), ElementsAre("n2"));
  EXPECT_THAT(calling([](auto caller, auto host) { return caller * host == 6 ? 0 : 100; }).bad(), IsEmpty());
  EXPECT_THAT(calling([](auto, auto) { return 0; }).told(), ElementsAre("- cut-off"));
  const StagedFleet lossy = calling([](auto, auto host) { return host == 2 ? 70 : 100; });
  EXPECT_THAT(lossy.told(), ElementsAre("- calls-lost"));
  EXPECT_EQ(lossy.judged().figures.size(), 1);
}

TEST(FleetVerdict, InALargeFleetEachNodeHasOnePass) {
  StagedFleet fleet(40);
  for (const char* key : {"a", "b", "c"}) fleet.alone(usual, key);
  EXPECT_EQ(fleet.judged().verdict.findings.size(), 40);
}

TEST(SomeHosts, CountsThoseThatALineHasNoRoomFor) {
  std::vector<std::string> names;
  for (int number = 0; number < 2000; number += 2) names.push_back(fmt::format("gpu{:04}", number));
  EXPECT_THAT(some_hosts(names), testing::MatchesRegex(R"(gpu\[0000,0002,.{0,90}0028\] and 985 more)"));
}

}  // namespace
}  // namespace gpuvet::judge
