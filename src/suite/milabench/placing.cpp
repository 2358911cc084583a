#include "suite/milabench/placing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "network/host_list.hpp"

namespace gpuvet::milabench {
namespace {

constexpr auto most_machines = static_cast<std::int64_t>(network::max_hosts);

bool has_text(const Node& mapping, std::string_view key, std::string_view text) {
  const Node* member = mapping.given(key);
  return member != nullptr && member->text == text;
}

bool needs(const Node& entry, std::string_view what) {
  const Node* where = entry.given("where");
  return where != nullptr && std::ranges::count(suite::items_of(*where), what, &Node::text) > 0;
}

/// Adds a word to the entry's `where`, or takes it away.
void set_need(Change& change, const std::string& what, bool is_needed, const std::string& place) {
  std::vector<Node> all;
  if (const Node* where = (change.result.find("where") != nullptr ? change.result : change.entry).given("where")) {
    std::ranges::remove_copy(suite::items_of(*where), std::back_inserter(all), what, &Node::text);
  }
  if (is_needed) all.push_back(word_at(what, place));
  put(change.result, "where", list_at(std::move(all), place));
}

void take_plan(Change& change, const Node& plan) {
  constexpr std::int64_t most_jobs = 1024;
  for (const Node& member : suite::members_of(plan)) change.takes(member, member.key == "method" || member.key == "n");
  const Node* count = plan.given("n");
  const Node* method = plan.given("method");
  if (method == nullptr && count == nullptr) return;
  const std::string name = method != nullptr ? suite::text_of(*method) : "njobs";
  if (name != "njobs" && name != "per_gpu") fail_at(plan.place, unknown_name("method", name, {"per_gpu", "njobs"}));
  const std::int64_t jobs = count != nullptr ? count_of(*count, most_jobs) : 1;
  // A script starts its own ranks, and ours are started for it.
  const bool joins = name == "njobs" && change.benchmark.find_parameter("distributed_impl") != nullptr;
  if (joins && jobs > 1) fail_at(plan.place, change.entry.key + ": one job takes all GPUs, so 'n' must be 1");
  for (Node& mode : change.modes()) {
    if (joins && !has_text(mode, "name", "local")) continue;
    const Node* variables = mode.given("env");
    Node planned = mapping_at(plan.place);
    put(planned, "name", word_at(joins ? "torch.distributed" : "local", plan.place));
    put(planned, "proc_num", word_at(joins || name == "per_gpu" ? "auto" : std::to_string(jobs), plan.place));
    if (joins) put(planned, "node_num", word_at("1", plan.place));
    if (variables != nullptr) put(planned, "env", *variables);
    mode = std::move(planned);
  }
  change.alters_work = true;
}

void span_machines(Change& change, std::int64_t machines, const std::string& place) {
  for (Node& mode : change.modes()) {
    erase_member(mode, "pattern");
    if (has_text(mode, "name", "local")) continue;
    put(mode, "node_num", word_at(std::to_string(machines), place));
    if (machines == 1) continue;
    Node& pattern = mapping_in(mode, "pattern", place);
    put(pattern, "type", word_at("k-batch", place));
    put(pattern, "batch", word_at(std::to_string(machines), place));
  }
  set_need(change, "nodes", machines > 1, place);
  change.alters_work = true;
}

struct Requirement {
  std::string name;
  std::string relation;
  double number = 0;

  bool holds_for(double value) const {
    const bool is_met = (relation.starts_with('>') && value > number) ||
                        (relation.starts_with('<') && value < number) || (relation.ends_with('=') && value == number);
    return relation == "!=" ? value != number : is_met;
  }
};

Requirement requirement_in(const Node& expression) {
  const std::string text = replace_all(replace_all(suite::text_of(expression), " ", ""), "\"", "'");
  for (const std::string relation : {">=", "<=", "==", "!=", ">", "<"}) {
    const std::size_t at = text.find(relation);
    const auto number = at == std::string::npos ? std::nullopt : parse_number(text.substr(at + relation.size()));
    if (!number) continue;
    const std::string name = text.substr(0, at);
    return {name == "len(nodes)" ? "nodes" : name, relation, *number};
  }
  suite::fail_type(expression, "a comparison with a number, such as 'nodes >= 2'");
}

/// Of what only the plan can tell, which knows no more than "one" and "several".
void leave_to_plan(Change& change, const Requirement& requirement, const Node& expression, std::int64_t machines) {
  const bool is_of_nodes = requirement.name == "nodes";
  if ((is_of_nodes || requirement.name == "gpu['count']") && requirement.relation.starts_with('>')) {
    if (requirement.holds_for(is_of_nodes ? static_cast<double>(machines) : 1)) return;
    if (requirement.holds_for(2)) {
      set_need(change, is_of_nodes ? "nodes" : "gpus", true, expression.place);
      return;
    }
  }
  fail_at(expression.place, fmt::format("{}: '{}' cannot be decided; give {} under 'capabilities'", change.entry.key,
                                        expression.text, requirement.name));
}

}  // namespace

std::int64_t machines_of(const Node& entry) {
  if (!needs(entry, "nodes")) return 1;
  const Node* modes = entry.given("modes");
  const Node* pattern =
      modes != nullptr && !modes->children.empty() ? modes->children.front().given("pattern") : nullptr;
  const Node* batch = pattern != nullptr ? pattern->given("batch") : nullptr;
  return batch != nullptr ? count_of(*batch, most_machines) : 2;
}

std::int64_t change_launch(Change& change) {
  std::int64_t machines = machines_of(change.entry);
  const auto has_joined_mode = [&] {
    return std::ranges::any_of(change.modes(), [](const Node& mode) { return !has_text(mode, "name", "local"); });
  };
  if (const Node* plan = change.setting("plan")) {
    take_plan(change, *plan);
    if (machines > 1 && !has_joined_mode()) {
      machines = 1;
      span_machines(change, machines, plan->place);
    }
  }
  if (const Node* given = change.setting("num_machines")) {
    const std::int64_t wanted = count_of(*given, most_machines);
    if (change.takes(*given, wanted == machines || has_joined_mode()) && wanted != machines) {
      machines = wanted;
      span_machines(change, machines, given->place);
    }
  }
  if (const Node* variables = change.setting("env")) {
    for (const Node& variable : suite::members_of(*variables)) change.set_variable(variable.key, variable);
  }
  return machines;
}

bool skip_if_incapable(Change& change, std::int64_t machines) {
  const Node* capabilities = change.setting("capabilities");
  const Node* listed = change.setting("requires_capabilities");
  const Node usual = text_at(fmt::format("nodes >= {}", machines), change.entry.place);
  std::set<std::string> asked{"nodes"};
  bool is_skipped = false;
  for (const Node& expression : list_of(listed != nullptr ? *listed : usual)) {
    const Requirement requirement = requirement_in(expression);
    asked.insert(requirement.name);
    const Node* have = capabilities != nullptr ? capabilities->given(requirement.name) : nullptr;
    if (have == nullptr) {
      leave_to_plan(change, requirement, expression, machines);
    } else if (!requirement.holds_for(suite::number_of(*have, "a number that is not negative", 0, 1e18))) {
      const std::string reason =
          fmt::format("it needs {}, and the capabilities have {}={}", expression.text, have->key, have->text);
      put(change.result, "skip", text_at(reason, have->place));
      is_skipped = true;
    }
  }
  if (capabilities == nullptr) return is_skipped;
  for (const Node& member : suite::members_of(*capabilities)) change.takes(member, asked.contains(member.key));
  return is_skipped;
}

}  // namespace gpuvet::milabench
