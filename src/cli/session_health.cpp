#include "cli/session.hpp"
#include "launch/health.hpp"
#include "machine/health_history.hpp"

namespace gpuvet::cli {

void Session::read_health(Seconds limit) {
  // The check's options are the record of what the site asked for.
  const auto asked = optional_field<Json>(run_.record.options, "health");
  const machine::HealthPolicy policy = asked ? machine::health_policy_from_json(*asked) : machine::HealthPolicy{};
  if (interrupts_->signal()) return;
  machine::Health health = launch::read_health(policy, inventory_, limit, *interrupts_);
  if (interrupts_->signal()) return;

  std::vector<machine::Health>& looks = run_.node.health;
  machine::remember(health, looks.empty() ? nullptr : &looks.back());
  looks.push_back(std::move(health));
  write_by_rename(node_folder() / "health.json", dump_json(machine::to_json(looks)) + '\n');
}

}  // namespace gpuvet::cli
