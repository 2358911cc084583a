#include "workers/ranks/roll_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::ranks {
namespace {

using Kind = Breakdown::Kind;

std::string message_of(const Breakdown& breakdown, const std::string& who, bool is_culprit, const std::string& doing,
                       double seconds) {
  const std::string detail = printable(breakdown.detail);
  const char* const is = breakdown.culprits.size() > 1 ? "are" : "is";
  const std::string subject = is_culprit ? who : fmt::format("waited for {} in {}, which", who, doing);
  switch (breakdown.kind) {
    case Kind::silent:
      return fmt::format(
          "{} did not answer a roll call after {:g} s without progress; the process is frozen, or its node or "
          "network is down",
          subject, seconds);
    case Kind::behind:
      return fmt::format("{} {} behind the others, stuck in {} for {:g} s; see that node's kernel log", subject, is,
                         detail, seconds);
    case Kind::waiting:
      return fmt::format(
          "all ranks are waiting in {}, and nothing has moved for {:g} s: {}; check the links between them, or if "
          "those are only slow raise stall_timeout",
          detail, seconds, who);
    case Kind::stuck:
      return fmt::format("{} {} stuck in {} for {:g} s; see the kernel log, or raise stall_timeout", subject, is,
                         is_culprit ? doing : detail, seconds);
    case Kind::gone:
      return subject + " has ended early; see why in its log";
    case Kind::failed:
      break;
  }
  return fmt::format("{} failed: {}", subject, detail);
}

}  // namespace

std::optional<Breakdown> judge_roll_call(const std::vector<std::optional<Whereabouts>>& answers) {
  const auto those_that = [&](const auto& fits) {
    std::vector<int> found;
    for (std::size_t rank = 0; rank < answers.size(); ++rank) {
      if (fits(answers[rank])) found.push_back(static_cast<int>(rank));
    }
    return found;
  };
  if (auto silent = those_that([](const auto& answer) { return !answer; }); !silent.empty()) {
    return Breakdown{.kind = Kind::silent, .culprits = std::move(silent)};
  }
  if (std::ranges::any_of(answers, [](const auto& answer) { return answer->patience_s > 0; })) return std::nullopt;
  const Whereabouts& last = **std::ranges::min_element(answers, {}, [](const auto& one) { return one->position; });
  Breakdown breakdown{.kind = Kind::behind,
                      .culprits = those_that([&](const auto& answer) { return answer->position == last.position; }),
                      .detail = last.doing};
  if (breakdown.culprits.size() == answers.size())
    breakdown.kind = last.position % 2 == 1 ? Kind::waiting : Kind::stuck;
  return breakdown;
}

Problem problem_of(const Breakdown& breakdown, const std::vector<Member>& members, int rank, const std::string& doing,
                   double stall_timeout_s) {
  const bool is_culprit = std::ranges::find(breakdown.culprits, rank) != breakdown.culprits.end();
  const bool has_ended = breakdown.kind == Kind::gone || breakdown.kind == Kind::failed;
  Situation situation;
  if (!is_culprit) situation = waiting_for(breakdown.culprits, members);
  if (is_culprit && breakdown.kind == Kind::behind) situation.kind = Situation::Kind::behind;
  return {.return_code = has_ended ? return_code::exception : return_code::timeout,
          .message = message_of(breakdown, name_ranks(breakdown.culprits, members), is_culprit, doing, stall_timeout_s),
          .situation = std::move(situation)};
}

}  // namespace gpuvet::ranks
