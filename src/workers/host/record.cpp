#include "workers/host/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet::host::record {
namespace {

constexpr std::size_t max_name_bytes = 200;

double number_in(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    if (names_non_finite(text)) return std::numeric_limits<double>::quiet_NaN();
    if (const auto number = parse_number(text)) return *number;
  }
  throw InputError(fmt::format("'{}' must be a number", key));
}

/// Empty if it is absent.
std::string text_in(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  if (value.is_null()) return {};
  if (value.is_string()) {
    auto text = value.get<std::string>();
    if (text.size() <= max_name_bytes && printable(text) == text) return text;
  }
  throw InputError(fmt::format("'{}' must be printable text of at most {} bytes", key, max_name_bytes));
}

Sample own_record(const Json& object) {
  Sample sample{
      .metric = text_in(object, "metric"), .value = number_in(object, "value"), .unit = text_in(object, "unit")};
  if (sample.metric.empty()) throw InputError("'metric' is empty");
  if (sample.metric == "return_code") throw InputError("the name 'return_code' is reserved");
  if (const std::string better = text_in(object, "better"); !better.empty()) sample.better = parse_better(better);
  return sample;
}

std::vector<Record> milabench_event(const Json& object) {
  const std::string event = text_in(object, "$event");
  if (event == "stop") return {Stop{}};
  if (event == "error") return {Failure{.message = printable(dump_json(object.value("$data", Json::object())))}};
  return {};
}

Progress milabench_progress(const Json& progress) {
  const bool is_count = progress.is_array() && progress.size() == 2;
  return {.message = printable(is_count ? fmt::format("{} of {}", dump_json(progress[0]), dump_json(progress[1]))
                                        : dump_json(progress))};
}

}  // namespace

std::vector<Record> parse(std::string_view line) {
  if (trim(line).empty()) return {};
  auto parsed = parse_json(line);
  if (!parsed) parsed = parse_json(quote_non_finite(line));
  if (!parsed || !parsed->is_object()) throw InputError("it is not a JSON object");
  const Json& object = *parsed;

  if (object.contains("metric")) return {own_record(object)};
  if (object.contains("$event")) return milabench_event(object);
  std::vector<Record> records;
  if (object.contains("rate") && text_in(object, "task") == "train") {
    records.emplace_back(Sample{.metric = "rate",
                                .value = number_in(object, "rate"),
                                .unit = text_in(object, "units"),
                                .better = Better::higher});
  }
  if (object.contains("loss")) records.emplace_back(Sample{.metric = "loss", .value = number_in(object, "loss")});
  if (object.contains("progress")) records.emplace_back(milabench_progress(object.at("progress")));
  if (records.empty() && !object.contains("task") && !object.contains("gpudata")) {
    throw InputError("it has no 'metric', and is none of milabench's records");
  }
  return records;
}

}  // namespace gpuvet::host::record
