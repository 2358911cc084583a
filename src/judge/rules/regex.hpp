#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::rules {

/// The steps of all searches for one rule file. PCRE2 does not tell how many it took. So a search gets `free_steps`,
/// and then twice as many again and again, and the tries that ran out are summed.
struct RegexWork {
  /// No usual search needs so many.
  static constexpr std::uint32_t most_free_steps = 10'000;

  std::uint32_t free_steps = most_free_steps;
  std::uint64_t summed_steps = 0;
};

/// A regular expression in Python's syntax. A bad one, and a search that takes too many steps, throw InputError.
class Regex {
 public:
  struct Span {
    std::size_t begin;
    std::size_t end;
  };

  /// `place` leads its errors.
  Regex(std::string text, std::string place);

  const std::string& text() const { return text_; }
  const std::string& place() const { return place_; }
  std::size_t group_count() const;

  /// Where the groups that took part in the first match are; none if it is found nowhere in `subject`.
  std::optional<std::vector<Span>> search(std::string_view subject, RegexWork& work) const;

 private:
  struct Compiled;

  std::string text_;
  std::string place_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace gpuvet::rules
