#include "judge/rules/tokens.hpp"

#include <fmt/format.h>

#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::rules {
namespace {

using TokenKind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_'; }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    skip_blanks();
    start_ = at_;
    if (at_ == text_.size()) return token(TokenKind::end);
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    if (peek() == '"' || peek() == '\'') return string();
    if (static_cast<unsigned char>(peek()) >= 0x80) {
      fail_at_column(at_ + 1, "a character is not ASCII; it may be a no-break space, or a typeset quote or minus");
    }
    if (is_letter(peek())) {
      while (is_letter(peek()) || is_digit(peek())) ++at_;
      return token(TokenKind::name);
    }
    if (peek() == '(' || peek() == '[') ++depth_;
    if (peek() == ')' || peek() == ']') --depth_;
    ++at_;
    for (const std::string_view pair : {"**", "//", "<=", ">=", "==", "!=", "<<", ">>"}) {
      if (text_.substr(start_, 2) == pair) ++at_;
    }
    return token(TokenKind::mark);
  }

 private:
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  Token token(TokenKind kind) const { return {kind, std::string(text_.substr(start_, at_ - start_)), start_ + 1}; }

  void skip_blanks() {
    bool in_comment = false;
    for (; at_ < text_.size(); ++at_) {
      in_comment = peek() == '#' || (in_comment && peek() != '\n');
      const bool joins_lines = peek() == '\\' && peek(1) == '\n';
      if (!in_comment && !joins_lines && std::isspace(static_cast<unsigned char>(peek())) == 0) return;
    }
  }

  void skip_digits() {
    while (is_digit(peek())) at_ += peek(1) == '_' && is_digit(peek(2)) ? 2U : 1U;
  }

  Token number() {
    skip_digits();
    const std::size_t integer_end = at_;
    // Within brackets, a comma may part two arguments.
    if (depth_ == 0 && peek() == ',' && is_digit(peek(1))) {
      fail_at_column(at_ + 1, "a number has a comma in it; write a decimal point, and nothing between thousands");
    }
    if (peek() == '.') ++at_;
    skip_digits();
    const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) at_ += 1 + sign;
    skip_digits();

    Token result = token(TokenKind::number);
    std::string digits = result.text;
    std::erase(digits, '_');
    const auto value = parse_number(digits);
    if (!value) fail_at_column(result.column, fmt::format("{} is out of range", printable(digits, 40)));
    if (at_ == integer_end && digits.starts_with('0') && *value != 0) {
      fail_at_column(result.column, "a whole number cannot start with 0");
    }
    result.number = *value;
    return result;
  }

  Token string() {
    const char quote = text_[at_++];
    Token result{TokenKind::string, "", start_ + 1};
    for (; peek() != quote; ++at_) {
      if (at_ >= text_.size()) fail_at_column(result.column, "this quote is never closed");
      if (peek() == '\\' && std::string_view("\\'\"").find(text_[std::min(++at_, text_.size() - 1)]) == npos) {
        fail_at_column(at_, "a backslash may only stand before a quote or another backslash");
      }
      result.text += peek();
    }
    ++at_;
    return result;
  }

  static constexpr auto npos = std::string_view::npos;

  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view criterion) {
  Lexer lexer(criterion);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().kind != TokenKind::end) tokens.push_back(lexer.next());
  return tokens;
}

void fail_at_column(std::size_t column, std::string_view cause) {
  throw InputError(fmt::format("at character {}, {}", column, cause));
}

}  // namespace gpuvet::rules
