#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace gpuvet::rules {

/// Tells which names a pattern need be tried on, by the plain text that it starts with. It does not own their text.
class NameIndex {
 public:
  /// Of those `members` of `names`.
  NameIndex(const std::vector<std::string_view>& names, std::vector<std::size_t> members);

  const std::vector<std::size_t>& members() const { return members_; }
  /// Every member that the pattern is or is found in, and some others.
  std::vector<std::size_t> candidates(std::string_view pattern) const;
  /// At least as many as those, without listing them.
  std::size_t count(std::string_view pattern) const;

 private:
  /// The end of a name, from one of its '/' or ':'.
  struct Tail {
    std::string_view text;
    std::size_t member;
  };

  std::span<const Tail> tails_from(std::string_view start) const;

  std::vector<std::size_t> members_;
  /// Sorted.
  std::vector<Tail> tails_;
  /// Those with too many tails, which are always tried.
  std::vector<std::size_t> unlisted_;
};

}  // namespace gpuvet::rules
