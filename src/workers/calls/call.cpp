#include "workers/calls/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::calls {
namespace {

std::string stem_part(const Json& value) {
  return value.is_string() ? value.get<std::string>() : replace_all(dump_json(value), ",", "_");
}

bool is_within(const Json& value, int least, int most) {
  return value.is_number_integer() && value.get<double>() >= least && value.get<double>() <= most;
}

/// As one JSON list. No key or value has a space or a quote in it, so the quotes can be put back.
std::string requoted(std::string_view text) {
  std::string json;
  for (text = trim(text); !text.empty(); text = trim(text)) {
    const std::string_view word = text.substr(0, text.find_first_of("{}[],:\"' \t\r\n"));
    const char first = text.front();
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (word.empty()) {
      if (first == '{' && json.ends_with('}')) json += ',';
      if (first != '"' && first != '\'') json += first;
    } else if (const std::string lowered = lower_case(word); lowered == "true" || lowered == "false") {
      json += lowered;
    } else {
      // The space keeps two numbers apart.
      json += parse_number(word) ? fmt::format("{} ", word) : dump_json(std::string(word));
    }
  }
  return json.starts_with('[') ? json : '[' + json + ']';
}

}  // namespace

std::string Call::stem() const {
  std::set<std::string> sorted;
  for (const auto& item : keys_.items()) sorted.insert(item.key());
  sorted.erase("name");
  std::string stem = "name_" + stem_part(at("name"));
  for (const std::string& key : sorted) stem += fmt::format("_{}_{}", key, stem_part(keys_.at(key)));
  return lower_case(stem);
}

void Call::refuse(const std::string& reason) const {
  throw InputError(fmt::format("config_json_str: {} (in {})", reason, printable(dump_json(keys_))));
}

const Json& Call::at(const char* key) const {
  if (!has(key)) refuse(fmt::format("the key '{}' is missing", key));
  return keys_.at(key);
}

int Call::integer(const char* key, int least, int most) const {
  if (!is_within(at(key), least, most)) {
    refuse(fmt::format("'{}' must be a whole number from {} to {}", key, least, most));
  }
  return at(key).get<int>();
}

std::vector<int> Call::integers(const char* key, std::size_t count, int least) const {
  const Json& list = at(key);
  const auto fits = [&](const Json& value) { return is_within(value, least, std::numeric_limits<int>::max()); };
  if (!list.is_array() || list.size() != count || !std::all_of(list.begin(), list.end(), fits)) {
    refuse(fmt::format("'{}' must be a list of {} whole numbers, each at least {}", key, count, least));
  }
  return list.get<std::vector<int>>();
}

bool Call::flag(const char* key) const {
  if (!at(key).is_boolean()) refuse(fmt::format("'{}' must be true or false", key));
  return at(key).get<bool>();
}

std::size_t Call::choice(const char* key, const std::vector<std::string>& choices) const {
  const std::string value = stem_part(at(key));
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) refuse(unknown_name(key, value, choices));
  return static_cast<std::size_t>(found - choices.begin());
}

void Call::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& item : keys_.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end()) refuse(unknown_name("key", item.key(), keys));
  }
}

std::vector<Call> parse_calls(const std::vector<std::string>& words) {
  const std::string text = join(words, " ");
  const Json list = parse_json(requoted(text)).value_or(Json::array());
  if (list.empty() || !std::all_of(list.begin(), list.end(), [](const Json& item) { return item.is_object(); })) {
    throw InputError(fmt::format("config_json_str must be one or more JSON objects, not '{}'", printable(text)));
  }
  std::vector<Call> calls;
  std::set<std::string> stems;
  for (const Json& keys : list) {
    if (Call call(keys); stems.insert(call.stem()).second) calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace gpuvet::calls
