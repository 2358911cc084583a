#include "fleet/teams.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "fleet/wire.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::fleet {
namespace {

Closed aborted(std::string message) {
  return {.ending = Ending::aborted, .return_code = return_code::exception, .message = std::move(message)};
}

}  // namespace

void Teams::start(const network::Group& group, std::vector<Json> orders, const std::vector<int>& ranks,
                  const std::string& address) {
  for (const std::size_t node : group) team_of_[node] = teams_.size();
  const int world_size = std::reduce(ranks.begin(), ranks.end());
  teams_.push_back({group, std::move(orders), launch::RankWatch(world_size), world_size});
  crew_.assign(group.front(), {{"do", order::meet}, {"address", address}, {"ranks", ranks}});
}

void Teams::clear() {
  teams_.clear();
  team_of_.clear();
}

void Teams::on_news(std::size_t node, const Json& news) {
  const auto found = team_of_.find(node);
  if (found == team_of_.end()) throw InputError("it is in no team");
  Team& team = teams_[found->second];
  if (team.has_ended) return;
  if (news.at("say") == news::daemon) {
    const auto node_rank = integer_at<std::size_t>(news, "node_rank");
    if (node_rank >= team.nodes.size()) throw InputError("its team has no such node");
    crew_.tell(team.nodes[node_rank], {{"do", order::daemon}, {"line", news.at("line")}});
    return;
  }
  launch::Meeting meeting = meeting_from_json(news.at("meeting"));
  std::vector<Json> orders = std::exchange(team.orders, {});
  for (std::size_t place = 0; place < orders.size(); ++place) {
    orders[place]["meeting"] = to_json(meeting);
    crew_.assign(team.nodes[place], orders[place]);
    meeting.ranks.clear();  // Only mpirun needs them, and to send them to all would be quadratic.
  }
}

void Teams::on_event(std::size_t node, const PlannedJob& job, const Event& event) {
  const auto found = team_of_.find(node);
  if (!job.team || found == team_of_.end()) return;
  Team& team = teams_[found->second];
  team.watch.hear(job.world_rank.value_or(0), event, Clock::now(), names_[node]);
  if (std::holds_alternative<Closed>(event) && --team.open_ranks == 0) end(team, aborted("the other ranks have ended"));
}

void Teams::on_gone(std::size_t node, const results::Absence& absence) {
  const auto found = team_of_.find(node);
  if (found == team_of_.end()) return;
  end(teams_[found->second], aborted(fmt::format("{} was lost: {}", names_[node], absence.cause)));
}

void Teams::on_tick() {
  for (Team& team : teams_) {
    if (team.has_ended) continue;
    if (const auto reason = team.watch.reason_to_stop(Clock::now())) end(team, *reason);
  }
}

void Teams::end(Team& team, const Closed& reason) {
  if (std::exchange(team.has_ended, true)) return;
  for (const std::size_t node : team.nodes) crew_.tell(node, {{"do", order::end_team}, {"closed", to_line(reason)}});
}

}  // namespace gpuvet::fleet
