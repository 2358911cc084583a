#include "judge/rules/name_index.hpp"

#include <algorithm>

#include "base/lists.hpp"

namespace gpuvet::rules {
namespace {

constexpr std::ptrdiff_t most_tails = 16;

bool starts_tail(char c) { return c == '/' || c == ':'; }

/// Text that starts with '/' or ':' and that every match holds; empty if none is certain.
std::string_view certain_text(std::string_view pattern) {
  // An alternative or a flag could do away with it.
  if (pattern.find('|') != std::string_view::npos || pattern.find("(?") != std::string_view::npos) return {};
  const auto is_special = [](char c) {
    return static_cast<unsigned char>(c) > 127 || std::string_view(".^$*+?{}[]\\()").find(c) != std::string_view::npos;
  };
  std::string_view plain(pattern.begin(), std::ranges::find_if(pattern, is_special));
  // A repeat may follow the last character.
  if (!plain.empty() && plain.size() < pattern.size()) plain.remove_suffix(1);
  return {std::ranges::find_if(plain, starts_tail), plain.end()};
}

}  // namespace

NameIndex::NameIndex(const std::vector<std::string_view>& names, std::vector<std::size_t> members)
    : members_(std::move(members)) {
  for (const std::size_t member : members_) {
    const std::string_view name = names[member];
    if (std::ranges::count_if(name, starts_tail) > most_tails) {
      unlisted_.push_back(member);
      continue;
    }
    for (std::size_t i = 0; i < name.size(); ++i) {
      if (starts_tail(name[i])) tails_.push_back({name.substr(i), member});
    }
  }
  std::ranges::sort(tails_, {}, &Tail::text);
}

std::span<const NameIndex::Tail> NameIndex::tails_from(std::string_view start) const {
  const auto found =
      std::ranges::equal_range(tails_, start, {}, [&](const Tail& tail) { return tail.text.substr(0, start.size()); });
  return {found.begin(), found.end()};
}

std::vector<std::size_t> NameIndex::candidates(std::string_view pattern) const {
  if (count(pattern) == members_.size()) return members_;
  std::vector<std::size_t> found = unlisted_;
  for (const Tail& tail : tails_from(certain_text(pattern))) found.push_back(tail.member);
  sort_unique(found);
  return found;
}

std::size_t NameIndex::count(std::string_view pattern) const {
  const std::string_view text = certain_text(pattern);
  return text.empty() ? members_.size() : std::min(unlisted_.size() + tails_from(text).size(), members_.size());
}

}  // namespace gpuvet::rules
