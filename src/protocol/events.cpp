#include "protocol/events.hpp"

#include <algorithm>

#include "base/json_integer.hpp"
#include "base/names.hpp"
#include "protocol/reading.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet {
namespace {

constexpr std::array<std::string_view, 7> ending_names{"exited",      "crashed",     "timed_out", "garbled",
                                                       "not_started", "interrupted", "aborted"};

void add_unless_empty(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json fields(const Unknown& /*event*/) { return {{"event", "unknown"}}; }
Json fields(const Hello& hello) { return {{"event", "hello"}, {"protocol", hello.protocol}}; }
Json fields(const Ready& ready) { return {{"event", "ready"}, {"time", json_or_null(ready.time)}}; }
Json fields(const Progress& progress) { return {{"event", "progress"}, {"message", progress.message}}; }
Json fields(const Note& note) { return {{"event", "note"}, {"message", note.message}}; }
Json fields(const End& /*event*/) { return {{"event", "end"}}; }

Json fields(const Figure& figure) {
  Json object{{"event", "figure"},
              {"metric", figure.metric},
              {"value", figure.value},
              {"unit", figure.unit},
              {"better", to_string(figure.better)},
              {"run", figure.run}};
  add_unless_empty(object, "device", figure.device);
  add_unless_empty(object, "peer", figure.peer);
  add_unless_empty(object, "reduce", figure.reduce);
  if (figure.interval) object["interval"] = {figure.interval->low, figure.interval->high};
  if (!figure.samples.empty()) object["samples"] = figure.samples;
  if (Json telemetry = to_json(figure.telemetry); !telemetry.empty()) object["telemetry"] = std::move(telemetry);
  return object;
}

Json fields(const Mismatch& mismatch) {
  Json object{{"event", "mismatch"}, {"message", mismatch.message}, {"count", mismatch.count}};
  add_unless_empty(object, "device", mismatch.device);
  add_unless_empty(object, "peer", mismatch.peer);
  if (mismatch.detail.is_object()) object["detail"] = mismatch.detail;
  return object;
}

Json fields(const Answer& answer) {
  Json object{{"event", "answer"}, {"name", answer.name}, {"digest", answer.digest}};
  add_unless_empty(object, "device", answer.device);
  return object;
}

Json fields(const Launched& launched) {
  Json object{{"event", "launched"}, {"time", launched.time}};
  add_unless_empty(object, "boot_id", launched.boot_id);
  return object;
}

Json fields(const Problem& problem) {
  Json object{{"event", "problem"}, {"return_code", problem.return_code}, {"message", problem.message}};
  add_unless_empty(object, "device", problem.device);
  add_situation(object, problem.situation);
  return object;
}

Json fields(const Closed& closed) {
  return {{"event", "closed"},
          {"time", closed.time},
          {"ending", to_string(closed.ending)},
          {"return_code", closed.return_code},
          {"message", closed.message}};
}

Figure figure_from_json(const Json& object) {
  const auto text = [&](const char* key) { return field_or<std::string>(object, key); };
  Figure figure{.metric = object.at("metric").get<std::string>(),
                .value = object.at("value").get<double>(),
                .unit = text("unit"),
                .better = parse_better(field_or<std::string>(object, "better", "neither")),
                .run = optional_integer<int>(object, "run").value_or(0),
                .device = text("device"),
                .peer = text("peer"),
                .samples = field_or<std::vector<double>>(object, "samples"),
                .telemetry = telemetry_from_json(object.value("telemetry", Json::object())),
                .reduce = text("reduce")};
  if (const auto ends = optional_field<std::array<double, 2>>(object, "interval")) {
    figure.interval = Interval{.low = (*ends)[0], .high = (*ends)[1]};
  }
  if (figure.metric.empty() || figure.metric == "return_code") {
    throw InputError(fmt::format("bad event: '{}' cannot be a metric's name", figure.metric));
  }
  if (figure.run < 0) throw InputError("bad event: 'run' is negative");
  const std::vector<std::string> reductions{"max", "min", "sum", "avg", "last"};
  if (!figure.reduce.empty() && std::ranges::find(reductions, figure.reduce) == reductions.end()) {
    throw InputError("bad event: " + unknown_name("reduction", figure.reduce, reductions));
  }
  return figure;
}

Event event_from_json(const Json& object) {
  const auto text = [&](const char* key) { return field_or<std::string>(object, key); };
  const auto kind = object.at("event").get<std::string>();
  if (kind == "hello") return Hello{.protocol = integer_at<int>(object, "protocol")};
  if (kind == "ready") return Ready{.time = optional_field<double>(object, "time")};
  if (kind == "progress") return Progress{.message = text("message")};
  if (kind == "note") return Note{.message = text("message")};
  if (kind == "figure") return figure_from_json(object);
  if (kind == "mismatch") {
    return Mismatch{.message = text("message"),
                    .device = text("device"),
                    .peer = text("peer"),
                    .count = optional_integer<std::uint64_t>(object, "count").value_or(1),
                    .detail = object.value("detail", Json())};
  }
  if (kind == "answer") {
    return Answer{.name = object.at("name").get<std::string>(),
                  .digest = object.at("digest").get<std::string>(),
                  .device = text("device")};
  }
  if (kind == "problem") {
    // A problem can never add up to success.
    const int code = optional_integer<int>(object, "return_code").value_or(0);
    return Problem{.return_code = code == 0 ? return_code::exception : code,
                   .message = text("message"),
                   .device = text("device"),
                   .situation = situation_in(object)};
  }
  if (kind == "end") return End{};
  if (kind == "launched") return Launched{.time = object.at("time").get<double>(), .boot_id = text("boot_id")};
  if (kind == "closed") {
    return Closed{.time = object.at("time").get<double>(),
                  .ending = value_named<Ending>(text("ending"), ending_names, "ending"),
                  .return_code = integer_at<int>(object, "return_code"),
                  .message = text("message")};
  }
  return Unknown{};
}

}  // namespace

std::string_view to_string(Ending ending) { return name_of(ending, ending_names); }

std::string to_line(const Event& event) {
  return dump_json(std::visit([](const auto& alternative) { return fields(alternative); }, event)) + "\n";
}

Event parse_event(std::string_view line) {
  const auto object = parse_json(line);
  if (!object || !object->is_object()) throw InputError("not a JSON object: " + printable(line, 120));
  return reading("event", [&] { return event_from_json(*object); });
}

}  // namespace gpuvet
