#include "suite/host_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "network/host_list.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {
namespace {

constexpr int max_group_depth = 64;
/// Of hosts and their variables, with repeats. A short file of large ranges could otherwise take minutes and gigabytes.
constexpr std::size_t max_work = 10 * network::max_hosts;
constexpr std::size_t max_variable_bytes = 32 * mib;
/// One for each host, and as many for racks and rows.
constexpr std::size_t max_groups = 2 * network::max_hosts;

std::int64_t priority_of(const HostGroup& group) {
  const auto given = group.variables.find("ansible_group_priority");
  if (given == group.variables.end()) return 1;
  const std::optional<std::int64_t> priority = parse_integer(given->second.text);
  if (!priority) fail_at(given->second.place, "'ansible_group_priority' must be a whole number");
  return *priority;
}

std::vector<network::Host> hosts_at(std::string_view item, const std::string& place) {
  // Not quoted, since it may show a password.
  if (item.find("ansible_") != std::string_view::npos && item.find('=') != std::string_view::npos) {
    fail_at(place, "a variable stands where a host's name should");
  }
  try {
    return network::hosts_of_item(item);
  } catch (const InputError& error) {
    fail_at(place, error.what());
  }
}

void add_variables(ListedHost& host, const HostVariables& variables) {
  // Two machines under one name would leave one of them unchecked.
  for (const char* name : {"ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port"}) {
    const auto before = host.variables.find(name);
    const auto now = variables.find(name);
    if (before == host.variables.end() || now == variables.end() || before->second.text == now->second.text) continue;
    fail_at(now->second.place,
            fmt::format("'{}' has another address or port at {}; give each machine a name of its own, as in "
                        "'n1 ansible_host=ADDRESS ansible_port=PORT'",
                        host.name, before->second.place));
  }
  set_variables(host.variables, variables);
}

}  // namespace

void set_variable(HostVariables& variables, const std::string& name, HostVariable value) {
  if (lower_case(name).starts_with("ansible_")) variables[name] = std::move(value);
}

void set_variables(HostVariables& variables, const HostVariables& stronger) {
  for (const auto& [name, value] : stronger) variables[name] = value;
}

void VariableTextLimit::count(const HostVariables& variables) {
  for (const auto& [name, value] : variables) {
    bytes_ += name.size() + value.text.size();
    if (bytes_ <= max_variable_bytes) continue;
    fail_at(value.place, fmt::format("the variables have more than {} MiB of text, counting each host that has them",
                                     max_variable_bytes / mib));
  }
}

HostGroup& HostGroups::group(const std::string& name, const std::string& place) {
  HostGroup& named = groups_.try_emplace(name, HostGroup{place}).first->second;
  if (groups_.size() > max_groups) fail_at(place, fmt::format("the file has more than {} groups", max_groups));
  return named;
}

void HostGroups::add_child(const std::string& parent, const std::string& child, const std::string& place) {
  if (child == "all") fail_at(place, "the group 'all' holds every other, and cannot be a child");
  group(parent, place);
  group(child, place).parents.insert(parent);
}

void HostGroups::add_hosts(std::string_view item, const std::string& group_name, const HostVariables& variables,
                           const std::string& place) {
  for (const network::Host& named : hosts_at(item, place)) {
    const auto [found, is_new] = places_.emplace(named.name, hosts_.size());
    if (is_new) hosts_.push_back({named.name});
    work_ += 1 + variables.size();
    if (hosts_.size() > network::max_hosts) {
      fail_at(place, fmt::format("the file names more than the limit of {} hosts", network::max_hosts));
    }
    if (work_ > max_work) {
      fail_at(place, fmt::format("the file sets more than {} hosts and variables, counting repeats", max_work));
    }
    text_limit_.count(variables);
    ListedHost& host = hosts_[found->second];
    if (!group_name.empty() && group_name != "all" && group_name != "ungrouped") host.groups.insert(group_name);
    HostVariables own;
    if (!named.user.empty()) own["ansible_user"] = {named.user, place};
    if (named.port) own["ansible_port"] = {std::to_string(*named.port), place};
    set_variables(own, variables);
    add_variables(host, own);
  }
}

int HostGroups::depth_of(const std::string& name, int descent) {
  if (const auto known = depths_.find(name); known != depths_.end()) return known->second;
  const HostGroup& own = groups_.at(name);
  if (descent > max_group_depth) {
    fail_at(own.place, fmt::format("the group '{}' is among its own children, or groups are more than {} deep", name,
                                   max_group_depth));
  }
  int depth = name == "all" ? 0 : 1;
  for (const std::string& parent : own.parents) depth = std::max(depth, depth_of(parent, descent + 1) + 1);
  return depths_[name] = depth;
}

std::vector<std::string> HostGroups::groups_of(const ListedHost& host) {
  std::set<std::tuple<int, std::int64_t, std::string>> ordered;
  std::vector<std::string> pending(host.groups.begin(), host.groups.end());
  if (pending.empty()) pending.emplace_back("ungrouped");
  pending.emplace_back("all");
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const HostGroup& own = groups_.at(name);
    if (!ordered.emplace(depth_of(name, 0), priority_of(own), name).second) continue;
    pending.insert(pending.end(), own.parents.begin(), own.parents.end());
  }
  std::vector<std::string> names;
  names.reserve(ordered.size());
  for (const auto& [depth, priority, name] : ordered) names.push_back(name);
  return names;
}

}  // namespace gpuvet::suite
