#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuvet::rules {

struct Token {
  enum class Kind { number, name, string, mark, end };
  Kind kind;
  /// Of a string, what is between the quotes.
  std::string text;
  /// From 1.
  std::size_t column;
  double number = 0;
};

/// Python's tokens, as far as criteria have them; the last is `end`. Throws InputError.
std::vector<Token> tokens_of(std::string_view criterion);

[[noreturn]] void fail_at_column(std::size_t column, std::string_view cause);

}  // namespace gpuvet::rules
