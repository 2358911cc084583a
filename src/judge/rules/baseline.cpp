#include "judge/rules/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "judge/rules/numbers.hpp"
#include "judge/rules/selection.hpp"
#include "results/json_slips.hpp"
#include "suite/problems.hpp"

namespace gpuvet::rules {
namespace {

/// Python writes NaN bare, which is not JSON.
std::string with_nan_as_null(std::string_view json) {
  std::string text;
  bool in_string = false;
  while (!json.empty()) {
    const bool is_nan = !in_string && json.starts_with("NaN");
    const std::string_view piece = json.substr(0, is_nan ? 3 : json.starts_with('\\') ? 2 : 1);
    in_string = in_string != (piece == "\"");
    text += is_nan ? "null" : piece;
    json.remove_prefix(piece.size());
  }
  return text;
}

/// Takes the parser's events, since a parsed document has lost its lines and its repeated keys.
class BaselineReader : public Json::json_sax_t {
 public:
  BaselineReader(std::string_view json, const std::string& file) : input_(with_nan_as_null(json)), file_(file) {}

  Baseline read() {
    Json::sax_parse(input_, this);
    return std::move(baseline_);
  }

  bool null() override { return key_.has_value() || refuse(); }
  bool boolean(bool /*value*/) override { return refuse(); }
  bool number_integer(number_integer_t value) override { return add({static_cast<double>(value), true}); }
  bool number_unsigned(number_unsigned_t value) override { return add({static_cast<double>(value), true}); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add({value}); }
  bool string(string_t& text) override {
    if (const auto value = parse_number(trim(text))) return add({*value});
    if (key_ && parse_number(trim(replace_all(text, ",", ".")))) {
      fail(fmt::format("the baseline of '{}' is not a number; write it without a comma", printable(*key_, 200)));
    }
    return lower_case(trim(text)) == "nan" ? null() : refuse();
  }
  bool binary(binary_t& /*value*/) override { return refuse(); }
  bool start_object(std::size_t /*size*/) override { return !key_ || refuse(); }
  bool key(string_t& name) override {
    key_ = trim(name);
    return true;
  }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override { return refuse(); }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view slip = results::slip_in_json(input_.view());
    if (!slip.empty()) fail(fmt::format("this is not JSON: {}", slip));
    const std::string_view message = error.what();
    const std::size_t cause = message.find(" - ");
    fail(fmt::format("this is not JSON: {}", message.substr(cause == std::string_view::npos ? 0 : cause + 3)));
  }

 private:
  [[noreturn]] void fail(std::string_view cause) {
    const std::string text = input_.str();
    const auto length = static_cast<std::size_t>(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    // The parser has looked one character past a number.
    const std::string_view seen = std::string_view(text).substr(0, std::max<std::size_t>(length, 1) - 1);
    suite::fail_at(fmt::format("{}:{}", file_, std::ranges::count(seen, '\n') + 1), cause);
  }

  [[noreturn]] bool refuse() {
    fail(key_ ? fmt::format("the baseline of '{}' is not a number", printable(*key_, 200))
              : "a baseline is one JSON object, of metrics and their numbers");
  }

  bool add(BaselineEntry entry) {
    if (!key_) refuse();
    if (baseline_.emplace(*key_, entry).first->second.value != entry.value) {
      fail(fmt::format("'{}' is given twice, with different values", printable(*key_, 200)));
    }
    return true;
  }

  std::istringstream input_;
  const std::string& file_;
  std::optional<std::string> key_;
  Baseline baseline_;
};

}  // namespace

Baseline parse_baseline(std::string_view json, const std::string& file) { return BaselineReader(json, file).read(); }

std::string baseline_text(const Baseline& baseline) {
  std::string text;
  for (const auto& [name, entry] : baseline) {
    text += fmt::format("{}\n  {}: {}", text.empty() ? "" : ",", dump_json(name),
                        entry.is_integer ? fmt::format("{:.0f}", entry.value) : float_text(entry.value));
  }
  return text.empty() ? "{}" : "{" + text + "\n}";
}

std::optional<double> baseline_of(const Baseline& baseline, std::string_view metric) {
  auto found = baseline.find(metric);
  if (found == baseline.end()) {
    const bool has_colon = metric.find(':') != std::string_view::npos;
    found = baseline.find(has_colon ? without_rank(metric) : metric.substr(0, metric.find('/')));
  }
  return found == baseline.end() ? std::nullopt : std::optional(found->second.value);
}

}  // namespace gpuvet::rules
