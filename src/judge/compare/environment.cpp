#include "judge/compare/environment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace gpuvet::compare {
namespace {

/// By owner and name. A node's runs may have differed.
using Values = std::map<std::pair<std::size_t, std::string>, Both<std::set<std::string>>>;

struct Seen {
  Values values;
  /// The nodes that have any setting, and the keys that each ran.
  Both<std::set<std::size_t>> described;
  Both<std::set<std::pair<std::size_t, std::string>>> keys;
};

/// Of "<key> --<parameter>" and its like; none for a setting of the machine.
std::optional<std::string> key_in(const std::string& setting) {
  const std::size_t end = std::min({setting.find(" --"), setting.find(" $"), setting.rfind(' ')});
  return end == std::string::npos ? std::nullopt : std::optional(setting.substr(0, end));
}

void collect(const Side& side, const std::vector<Seat>& seats, bool is_new, Seen& seen) {
  std::set<std::string> measured;
  for (const auto& metric : side.fleet.metrics) measured.insert(metric.name.substr(0, metric.name.find('/')));
  for (std::size_t row = 0; row < seats.size(); ++row) {
    const Seat& seat = seats[row];
    for (const auto& [name, value] : side.visits[row].details.settings) {
      seen.described.of(is_new).insert(seat.node);
      const auto key = key_in(name);
      if (key && measured.contains(*key)) seen.keys.of(is_new).emplace(seat.node, *key);
      const std::size_t colon = key ? std::string::npos : name.rfind(':');
      const auto number = colon == std::string::npos ? std::nullopt : parse_integer(name.substr(colon + 1));
      const auto slot = static_cast<std::size_t>(number.value_or(-1));
      const std::string plain = number ? name.substr(0, colon) : name;
      if (plain == "serial") continue;
      seen.values[{slot < seat.cards.size() ? seat.cards[slot] : seat.node, plain}].of(is_new).insert(value);
    }
  }
}

/// Comparisons end up in the logs of CI.
bool is_secret(const std::string& setting) {
  const std::string name = lower_case(setting.substr(std::min(setting.find(" $"), setting.size())));
  return std::ranges::any_of(std::array{"token", "secret", "passw", "key", "credential"},
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

std::string text_of(const std::string& setting, const std::set<std::string>& values) {
  return is_secret(setting) && !values.empty() ? "(hidden)" : join({values.begin(), values.end()}, " | ");
}

}  // namespace

void compare_environments(const Both<const Side*>& sides, const Matching& matching, Comparison& comparison) {
  Seen seen;
  for (const bool is_new : {false, true}) collect(*sides.of(is_new), matching.seats.of(is_new), is_new, seen);
  if (seen.described.before.empty() || seen.described.after.empty()) {
    const std::string& name = sides.of(!seen.described.before.empty())->name;
    comparison.notes.push_back(
        fmt::format("{} has no inventory, so the environments are not compared and GPUs are matched by rank", name));
    return;
  }
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string>> differences;
  for (const auto& [where, values] : seen.values) {
    const auto& [owner_index, name] = where;
    const Owner& owner = matching.owners[owner_index];
    const auto key = key_in(name);
    const auto has_it = [&](bool is_new) {
      if (owner.rows.of(is_new) == 0) return false;
      if (key) return seen.keys.of(is_new).contains({owner.node, *key});
      return owner_index != owner.node || seen.described.of(is_new).contains(owner.node);
    };
    if (values.before == values.after || !has_it(false) || !has_it(true)) continue;
    differences[{name, text_of(name, values.before), text_of(name, values.after)}].push_back(owner.label);
  }
  for (auto& [what, parts] : differences) {
    std::ranges::sort(parts);
    comparison.environment.push_back({std::get<0>(what), std::get<1>(what), std::get<2>(what), std::move(parts)});
  }
}

}  // namespace gpuvet::compare
