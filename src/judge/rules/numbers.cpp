#include "judge/rules/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace gpuvet::rules {

double rounded(double value, int digits) {
  if (!std::isfinite(value) || is_whole(value)) return value;
  std::array<char, std::numeric_limits<double>::max_exponent10 + max_digits + 8> text;
  const auto format = std::abs(value) < 1 ? std::chars_format::general : std::chars_format::fixed;
  const char* end =
      std::to_chars(text.data(), text.data() + text.size(), value, format, std::min(digits, max_digits)).ptr;
  std::from_chars(text.data(), end, value);
  return value;
}

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  // fmt turns to an exponent where Python does.
  std::string text = fmt::to_string(value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

bool is_whole(double value) { return std::abs(value) <= 0x1p53 && value == std::trunc(value); }

}  // namespace gpuvet::rules
