#include "judge/rules/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/text.hpp"
#include "judge/rules/regex_dialect.hpp"
#include "suite/problems.hpp"

namespace gpuvet::rules {
namespace {

/// Three `.*` in a row take a fifth of this on a name of 100 characters; `(a+)+$` would take years.
constexpr std::uint32_t max_steps = 1'000'000;
constexpr std::uint64_t max_summed_steps = 20'000'000;
constexpr std::uint32_t max_heap_kib = 16 * 1024;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> owned(T* made, void (*release)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, release};
}

std::string cause_of(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

Owned<pcre2_code> compile(std::string_view python) {
  const PcreText pattern = to_pcre(python);
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::uint32_t options = PCRE2_UTF | PCRE2_ALT_CIRCUMFLEX | (pattern.is_ascii ? 0 : PCRE2_UCP);
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.text.c_str()), pattern.text.size(), options,
                                   &error, &offset, nullptr);
  if (code == nullptr) throw InputError(cause_of(error));
  return {code, pcre2_code_free};
}

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code;
  Owned<pcre2_match_context> limits = owned(pcre2_match_context_create(nullptr), pcre2_match_context_free);

  int match(std::string_view subject, pcre2_match_data* data, RegexWork& work) const {
    const auto* bytes = reinterpret_cast<PCRE2_SPTR>(subject.empty() ? "" : subject.data());
    for (std::uint32_t steps = work.free_steps;; steps = std::min(2 * steps, max_steps)) {
      pcre2_set_match_limit(limits.get(), steps);
      const int found = pcre2_match(code.get(), bytes, subject.size(), 0, 0, data, limits.get());
      if (found != PCRE2_ERROR_MATCHLIMIT || steps == max_steps) return found;
      work.summed_steps += steps;
      if (work.summed_steps > max_summed_steps) return found;
    }
  }
};

Regex::Regex(std::string text, std::string place) : text_(std::move(text)), place_(std::move(place)) {
  try {
    compiled_ = std::make_shared<const Compiled>(Compiled{compile(text_)});
  } catch (const InputError& error) {
    suite::fail_at(place_, fmt::format("'{}' is not a regular expression: {}", printable(text_, 200), error.what()));
  }
  pcre2_set_heap_limit(compiled_->limits.get(), max_heap_kib);
}

std::size_t Regex::group_count() const {
  std::uint32_t count = 0;
  pcre2_pattern_info(compiled_->code.get(), PCRE2_INFO_CAPTURECOUNT, &count);
  return count;
}

std::optional<std::vector<Regex::Span>> Regex::search(std::string_view subject, RegexWork& work) const {
  const auto match = owned(pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr), pcre2_match_data_free);
  const int found = compiled_->match(subject, match.get(), work);
  if (found == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (found == PCRE2_ERROR_MATCHLIMIT && work.summed_steps > max_summed_steps) {
    suite::fail_at(place_, fmt::format("'{}' takes the patterns beyond the {} steps that they share ({}); write them "
                                       "with fewer nested repeats",
                                       printable(text_, 200), max_summed_steps, cause_of(found)));
  }
  if (found < 0) {
    suite::fail_at(place_, fmt::format("'{}' cannot be matched against '{}' ({}); write it with fewer nested repeats",
                                       printable(text_, 200), printable(subject, 200), cause_of(found)));
  }
  std::vector<Span> groups;
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(match.get());
  for (int group = 1; group < found; ++group) {
    if (offsets[2 * group] != PCRE2_UNSET) groups.push_back({offsets[2 * group], offsets[(2 * group) + 1]});
  }
  return groups;
}

}  // namespace gpuvet::rules
