#include "judge/rules/regex_dialect.hpp"

#include <fmt/format.h>

#include <cctype>

#include "base/error.hpp"

namespace gpuvet::rules {
namespace {

constexpr auto npos = std::string_view::npos;

class Translator {
 public:
  explicit Translator(std::string_view python) : rest_(python) {}

  PcreText translate() {
    leading_flags();
    while (!rest_.empty()) {
      const std::size_t after_digits = rest_.find_first_not_of("0123456789", 2);
      if (rest_.starts_with('\\')) {
        escape();
      } else if (rest_.starts_with('[')) {
        character_class();
      } else if (rest_.starts_with("(*")) {
        throw InputError("there is nothing for '*' to repeat");
      } else if (rest_.starts_with("{,") && after_digits != npos && rest_[after_digits] == '}') {
        replace(2, "{0,");
      } else {
        copy(1);
      }
    }
    return result_;
  }

 private:
  void replace(std::size_t length, std::string_view text) {
    result_.text += text;
    rest_.remove_prefix(std::min(length, rest_.size()));
  }

  void copy(std::size_t length) { replace(length, rest_.substr(0, length)); }

  void leading_flags() {
    const std::size_t end = rest_.find_first_not_of("aimsux", 2);
    if (!rest_.starts_with("(?") || end == npos || rest_[end] != ')') return;
    std::string flags(rest_.substr(0, end + 1));
    result_.is_ascii = std::erase(flags, 'a') > 0;
    std::erase(flags, 'u');
    replace(end + 1, flags);
  }

  void escape() {
    const char letter = rest_.size() > 1 ? rest_[1] : '\0';
    if (letter == 'Z') {
      replace(2, "\\z");
    } else if (letter == 'v') {
      replace(2, "\\x0b");
    } else if (letter == 'x' || letter == 'u' || letter == 'U') {
      code_point(letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    } else if (std::isalpha(static_cast<unsigned char>(letter)) != 0 &&
               std::string_view("AbBdDsSwWafnrtz").find(letter) == npos) {
      throw InputError(fmt::format("\\{} is not an escape", letter));
    } else {
      copy(2);
    }
  }

  void code_point(std::size_t length) {
    const std::string_view digits = rest_.substr(2, length);
    if (digits.size() < length || digits.find_first_not_of("0123456789abcdefABCDEF") != npos) {
      throw InputError(fmt::format("{} needs {} hexadecimal digits", rest_.substr(0, 2), length));
    }
    replace(2 + length, fmt::format("\\x{{{}}}", digits));
  }

  /// Python has no [:alpha:], [.x.] or [=x=], so their marks are plain characters.
  void character_class() {
    copy(rest_.starts_with("[^") ? 2 : 1);
    if (rest_.starts_with(']')) copy(1);
    while (!rest_.empty() && !rest_.starts_with(']')) {
      if (rest_.starts_with('\\')) {
        escape();
        continue;
      }
      if (std::string_view("[:.=").find(rest_.front()) != npos) result_.text += '\\';
      copy(1);
    }
    copy(1);
  }

  std::string_view rest_;
  PcreText result_;
};

}  // namespace

PcreText to_pcre(std::string_view python) { return Translator(python).translate(); }

}  // namespace gpuvet::rules
