#include "workers/ranks/member.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace gpuvet::ranks {
namespace {

/// Every rank reports the list, so a whole one would grow with the square of their number.
constexpr std::size_t most_named = 16;

}  // namespace

std::string name_ranks(const std::vector<int>& which, const std::vector<Member>& members) {
  const std::size_t named = std::min(which.size(), most_named);
  const auto node_of = [&](std::size_t place) { return members.at(static_cast<std::size_t>(which[place])).node; };
  std::vector<std::string> parts;
  for (std::size_t place = 0; place < named;) {
    const std::string node = node_of(place);
    std::vector<std::string> numbers;
    for (; place < named && node_of(place) == node; ++place) numbers.push_back(std::to_string(which[place]));
    parts.push_back(
        fmt::format("rank{} {} on {}", numbers.size() > 1 ? "s" : "", join(numbers, ", "), printable(node)));
  }
  if (named < which.size()) parts.push_back(fmt::format("{} more", which.size() - named));
  return join(parts, " and ");
}

Situation waiting_for(const std::vector<int>& which, const std::vector<Member>& members) {
  Situation situation{.kind = Situation::Kind::waited};
  for (std::size_t place = 0; place < std::min(which.size(), most_named); ++place) {
    add_once(situation.nodes, members.at(static_cast<std::size_t>(which[place])).node);
  }
  return situation;
}

}  // namespace gpuvet::ranks
