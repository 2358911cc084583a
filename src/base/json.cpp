#include "base/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace gpuvet {

bool names_non_finite(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  const std::string lower = lower_case(word);
  return lower == "nan" || lower == "inf" || lower == "infinity";
}

std::string quote_non_finite(std::string_view line) {
  std::string json;
  bool in_string = false;
  while (!line.empty()) {
    std::size_t length = 1;
    if (line.front() == '"') {
      in_string = !in_string;
    } else if (in_string) {
      length = line.front() == '\\' ? 2 : 1;
    } else {
      const auto in_word = [](unsigned char letter) { return std::isalpha(letter) != 0 || letter == '-'; };
      length = std::max(length, static_cast<std::size_t>(std::ranges::find_if_not(line, in_word) - line.begin()));
    }
    const std::string_view token = line.substr(0, length);
    json += !in_string && names_non_finite(token) ? fmt::format("\"{}\"", token) : std::string(token);
    line.remove_prefix(token.size());
  }
  return json;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::optional<Json> parse_json(std::string_view text) {
  // Copying and printing recurse, so depth would overflow the stack.
  constexpr int max_depth = 100;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > max_depth) return std::nullopt;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  Json value = Json::parse(text, nullptr, false);
  if (value.is_discarded()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(value));
}

}  // namespace gpuvet
