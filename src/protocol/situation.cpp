#include "protocol/situation.hpp"

#include <algorithm>

#include "base/names.hpp"

namespace gpuvet {
namespace {

constexpr std::array<std::string_view, 4> situation_names{"other", "waited", "behind", "batch_too_large"};

/// These words are stored data: they must stay, however the workers come to put it.
Situation situation_by_wording(const std::string& message) {
  if (!message.starts_with("waited for ")) {
    const bool is_behind = message.find(" behind the others") != std::string::npos;
    return {.kind = is_behind ? Situation::Kind::behind : Situation::Kind::other};
  }
  // As in "waited for ranks 0, 1 on gpu06 and rank 2 on gpu07 in allreduce, which ...".
  Situation situation{.kind = Situation::Kind::waited};
  const std::vector<std::string> words = split(message.substr(0, message.find(", which ")), ' ');
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    if (words[at] == "on" && (words[at + 2] == "in" || words[at + 2] == "and"))
      situation.nodes.push_back(words[at + 1]);
  }
  return situation;
}

}  // namespace

void add_situation(Json& event, const Situation& situation) {
  if (situation.kind != Situation::Kind::other) event["kind"] = name_of(situation.kind, situation_names);
  if (!situation.nodes.empty()) event["nodes"] = situation.nodes;
}

Situation situation_in(const Json& event) {
  // A worker from before these fields may have its own of the same names, and a later one may have more kinds.
  const Json kind = event.value("kind", Json());
  const auto* const known = std::ranges::find(situation_names, kind.is_string() ? kind.get<std::string>() : "");
  if (known == situation_names.end()) return situation_by_wording(field_or<std::string>(event, "message"));
  return {.kind = static_cast<Situation::Kind>(known - situation_names.begin()),
          .nodes = field_or<std::vector<std::string>>(event, "nodes")};
}

}  // namespace gpuvet
