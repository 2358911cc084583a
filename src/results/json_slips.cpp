#include "results/json_slips.hpp"

#include "base/text.hpp"

namespace gpuvet::results {
namespace {

bool is_json_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// `last` and `letter` are outside strings, with only blanks between them.
std::string_view slip_between(char last, char letter) {
  if (last == '}' && letter == '{') return "several objects follow one another; `jq -c .` gives each its own line";
  if (last == ',' && (letter == '}' || letter == ']')) return "a comma follows the last value";
  if (letter == '\'') return "JSON has no single quotes";
  if (letter == '#' || letter == '/') return "JSON has no comments";
  return {};
}

}  // namespace

std::string_view slip_in_json(std::string_view text) {
  text = trim(text);
  if (text.starts_with("\x1F\x8B") || text.starts_with("PK\x03\x04")) return "it is compressed, or a workbook";
  if (!text.empty() && !text.starts_with('{')) return "it does not start with '{'; remove any title or comment";
  if (text.ends_with("},")) return "a comma follows the object";
  bool in_string = false;
  bool has_list = false;
  char last = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string && letter == '\\') ++i;
    if (in_string || static_cast<unsigned char>(letter) <= ' ') continue;
    has_list = has_list || letter == '[';
    if (!has_list && last == ',' && is_json_digit(letter) && is_json_digit(text[i - 2])) {
      return "a number has a comma in it; write a decimal point, and nothing between thousands";
    }
    if (const std::string_view slip = slip_between(last, letter); !slip.empty()) return slip;
    last = letter;
  }
  return {};
}

}  // namespace gpuvet::results
