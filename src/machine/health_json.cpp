#include <array>

#include "base/json_integer.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "machine/health.hpp"
#include "protocol/reading.hpp"

namespace gpuvet::machine {
namespace {

constexpr int format = 1;
constexpr std::array<std::string_view, 5> reading_state_names{"read", "waiting", "unsupported", "unreadable", "lost"};

template <class T>
void put_unless_empty(Json& object, const char* key, const T& value) {
  if (!value.empty()) object[key] = value;
}

Json::array_t list_in(const Json& object, const char* key) { return field_or<Json::array_t>(object, key); }

Json events_json(const std::vector<LogEvent>& events) {
  Json list = Json::array();
  for (const LogEvent& event : events) {
    list.push_back({{"kind", event.kind},
                    {"address", event.address},
                    {"code", event.code},
                    {"fatal", json_or_null(event.fatal)},
                    {"time", event.time},
                    {"line", event.line}});
  }
  return list;
}

std::map<std::string, std::uint64_t> counters_in(const Json& object) {
  std::map<std::string, std::uint64_t> counters;
  for (const auto& [name, value] : field_or<std::map<std::string, Json>>(object, "counters")) {
    counters[name] = integer_named<std::uint64_t>(printable(name), value);
  }
  return counters;
}

std::vector<LogEvent> events_in(const Json& object) {
  std::vector<LogEvent> events;
  for (const Json& event : list_in(object, "events")) {
    events.push_back({.kind = event.at("kind").get<std::string>(),
                      .address = event.at("address").get<std::string>(),
                      .code = integer_at<int>(event, "code"),
                      .fatal = optional_field<bool>(event, "fatal"),
                      .time = event.at("time").get<double>(),
                      .line = field_or<std::string>(event, "line")});
  }
  return events;
}

Json look_json(const Health& health) {
  Json readings = Json::array();
  for (const HealthReading& one : health.readings) readings.push_back(to_json(one));
  return {{"policy", to_json(health.policy)},
          {"boot_id", health.boot_id},
          {"start_time", health.start_time},
          {"time", health.time},
          {"in_container", health.in_container},
          {"gpus_selected", health.gpus_selected},
          {"readings", readings},
          {"crash", health.crash},
          {"history", to_json(health.history)},
          {"history_unsaved", health.history_unsaved},
          {"history_damage", health.history_damage}};
}

Health look_from(const Json& object) {
  Health health{.policy = health_policy_from_json(object.at("policy")),
                .boot_id = field_or<std::string>(object, "boot_id"),
                .start_time = object.at("start_time").get<double>(),
                .time = object.at("time").get<double>(),
                .in_container = field_or(object, "in_container", false),
                .gpus_selected = field_or(object, "gpus_selected", false),
                .crash = field_or<std::string>(object, "crash"),
                .history = health_history_from_json(object.at("history")),
                .history_unsaved = field_or<std::string>(object, "history_unsaved"),
                .history_damage = field_or<std::string>(object, "history_damage")};
  for (const Json& one : object.at("readings").get<Json::array_t>()) health.put(health_reading_from_json(one));
  return health;
}

void require_format(const Json& document) {
  if (document.at("format") != format) throw InputError("its format is not one that this gpuvet knows");
}

}  // namespace

Json to_json(const HealthPolicy& policy) {
  return {{"look_back", policy.look_back_s}, {"skip", policy.skipped},
          {"require", policy.required},      {"expect_idle", policy.expect_idle},
          {"ib_ports", policy.ib_ports},     {"ib_rate", json_or_null(policy.ib_rate_gbit)}};
}

HealthPolicy health_policy_from_json(const Json& object) {
  using Names = std::set<std::string>;
  return reading("health policy", [&] {
    return HealthPolicy{.look_back_s = object.at("look_back").get<double>(),
                        .skipped = field_or<Names>(object, "skip"),
                        .required = field_or<Names>(object, "require"),
                        .expect_idle = field_or(object, "expect_idle", false),
                        .ib_ports = field_or<Names>(object, "ib_ports"),
                        .ib_rate_gbit = optional_field<double>(object, "ib_rate")};
  });
}

Json to_json(const HealthReading& reading) {
  Json object{{"check", reading.check},
              {"part", reading.part},
              {"gpu", json_or_null(reading.gpu)},
              {"state", name_of(reading.state, reading_state_names)},
              {"seconds", reading.seconds}};
  put_unless_empty(object, "reason", reading.reason);
  put_unless_empty(object, "numbers", reading.numbers);
  put_unless_empty(object, "texts", reading.texts);
  put_unless_empty(object, "counters", reading.counters);
  put_unless_empty(object, "sightings", reading.sightings);
  put_unless_empty(object, "events", events_json(reading.events));
  for (const GpuProcess& process : reading.processes) object["processes"].push_back(gpuvet::to_json(process));
  return object;
}

HealthReading health_reading_from_json(const Json& object) {
  return reading("health reading", [&] {
    HealthReading one{
        .check = object.at("check").get<std::string>(),
        .part = object.at("part").get<std::string>(),
        .gpu = optional_integer<int>(object, "gpu"),
        .state = value_named<HealthReading::State>(object.at("state").get<std::string>(), reading_state_names, "state"),
        .reason = field_or<std::string>(object, "reason"),
        .seconds = field_or(object, "seconds", 0.0),
        .numbers = field_or<std::map<std::string, double>>(object, "numbers"),
        .texts = field_or<std::map<std::string, std::string>>(object, "texts"),
        .counters = counters_in(object),
        .sightings = field_or<std::set<std::string>>(object, "sightings"),
        .events = events_in(object)};
    for (const Json& process : list_in(object, "processes")) one.processes.push_back(gpu_process_from_json(process));
    return one;
  });
}

Json to_json(const HealthHistory& history) {
  Json counters = Json::array();
  for (const auto& [key, counter] : history.counters) {
    Json rises = Json::array();
    for (const Rise& rise : counter.rises) rises.push_back({rise.from, rise.to, rise.amount});
    counters.push_back({{"key", key},
                        {"value", counter.value},
                        {"time", counter.time},
                        {"has_baseline", counter.has_baseline},
                        {"rises", rises}});
  }
  return {{"format", format}, {"counters", counters}, {"events", events_json(history.events)}};
}

HealthHistory health_history_from_json(const Json& object) {
  return reading("health history", [&] {
    require_format(object);
    HealthHistory history{.events = events_in(object)};
    for (const Json& entry : object.at("counters").get_ref<const Json::array_t&>()) {
      CounterHistory& counter = history.counters[entry.at("key").get<std::string>()];
      counter = {.value = integer_at<std::uint64_t>(entry, "value"),
                 .time = entry.at("time").get<double>(),
                 .has_baseline = entry.at("has_baseline").get<bool>()};
      for (const Json& rise : list_in(entry, "rises")) {
        counter.rises.push_back({rise.at(0).get<double>(), rise.at(1).get<double>(), rise.at(2).get<double>()});
      }
    }
    return history;
  });
}

Json to_json(const std::vector<Health>& looks) {
  Json document{{"format", format}, {"looks", Json::array()}};
  for (const Health& health : looks) document["looks"].push_back(look_json(health));
  return document;
}

std::vector<Health> health_from_json(const Json& document) {
  return reading("health readings", [&] {
    require_format(document);
    std::vector<Health> looks;
    for (const Json& look : document.at("looks").get_ref<const Json::array_t&>()) looks.push_back(look_from(look));
    return looks;
  });
}

}  // namespace gpuvet::machine
