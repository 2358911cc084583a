#include "protocol/catalogue.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/names.hpp"
#include "protocol/parameters.hpp"
#include "protocol/reading.hpp"

namespace gpuvet {
namespace {

constexpr std::array<std::string_view, 3> better_names{"higher", "lower", "neither"};
constexpr std::array<std::string_view, 7> type_names{"integer", "number",     "text", "flag",
                                                     "device",  "shell_line", "path"};
constexpr std::array<std::string_view, 4> launch_names{"once", "each_gpu", "each_gpu_in_turn", "each_gpu_joined"};
constexpr std::array<std::string_view, 3> need_kind_names{"program", "python_package", "onnx_provider"};
constexpr const char* plain_name = "[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}";

/// "<precision>_flops" as the wildcard "?*_flops".
std::string wildcard_for(std::string_view declared) {
  std::string wildcard;
  bool in_placeholder = false;
  for (const char c : declared) {
    if (c == '<' || c == '>') {
      in_placeholder = c == '<';
      if (in_placeholder) wildcard += "?*";
    } else if (!in_placeholder) {
      wildcard += {'\\', c};
    }
  }
  return wildcard;
}

ParameterSpec parameter_from_json(const Json& object) {
  ParameterSpec parameter{
      .name = object.at("name").get<std::string>(),
      .help = field_or<std::string>(object, "help"),
      .type = value_named<ParameterType>(field_or<std::string>(object, "type", "text"), type_names, "parameter type"),
      .list = field_or(object, "list", false),
      .required = field_or(object, "required", false),
      .choices = field_or<std::vector<std::string>>(object, "choices"),
      .minimum = optional_field<double>(object, "minimum"),
      .maximum = optional_field<double>(object, "maximum"),
      .pattern = field_or<std::string>(object, "pattern")};
  parameter.default_value = object.value("default", parameter.type == ParameterType::flag ? Json(false) : Json());
  return parameter;
}

/// None for a kind of a later release, or for what a worker means by a `needs` of its own.
std::optional<NeedSpec> need_from_json(const Json& object, const BenchmarkSpec& benchmark) {
  if (!object.contains("kind") || !object.at("kind").is_string()) return std::nullopt;
  const auto* const kind = std::ranges::find(need_kind_names, object.at("kind").get<std::string>());
  if (kind == need_kind_names.end()) return std::nullopt;
  NeedSpec need{.kind = static_cast<NeedKind>(kind - need_kind_names.begin()),
                .names = object.at("names").get<std::vector<std::string>>(),
                .purpose = field_or<std::string>(object, "purpose"),
                .unless = field_or<std::map<std::string, std::string>>(object, "unless")};
  for (const std::string& name : need.names) {
    if (matches_whole(name, plain_name)) continue;
    throw InputError(
        fmt::format("{} cannot need '{}'; use letters, digits and _ . + -", benchmark.name, printable(name)));
  }
  for (const auto& [parameter, pattern] : need.unless) {
    if (benchmark.find_parameter(parameter) == nullptr) {
      throw InputError(fmt::format("in the needs of {}: {}", benchmark.name,
                                   unknown_name("parameter", parameter, benchmark.parameter_names())));
    }
    // A bad pattern throws now, and not only on a node that lacks the software.
    matches_whole("", pattern);
  }
  return need;
}

Json need_json(const NeedSpec& need) {
  Json object{{"kind", to_string(need.kind)}, {"names", need.names}};
  if (!need.purpose.empty()) object["purpose"] = need.purpose;
  if (!need.unless.empty()) object["unless"] = need.unless;
  return object;
}

/// A text among the items stands for that entry of the catalogue's `lists`.
std::vector<const Json*> items_in(const Json& benchmark, const char* field, const Json& lists) {
  std::vector<const Json*> items;
  const auto found = benchmark.find(field);
  if (found == benchmark.end()) return items;
  for (const Json& item : *found) {
    if (!item.is_string()) {
      items.push_back(&item);
      continue;
    }
    for (const Json& shared : lists.at(item.get<std::string>())) items.push_back(&shared);
  }
  return items;
}

BenchmarkSpec benchmark_from_json(const Json& object, const Json& lists) {
  BenchmarkSpec benchmark{
      .name = object.at("name").get<std::string>(),
      .summary = field_or<std::string>(object, "summary"),
      .needs_gpu = field_or(object, "needs_gpu", false),
      .launch = value_named<Launch>(field_or<std::string>(object, "launch", "once"), launch_names, "launch"),
      .type = field_or<std::string>(object, "type", "micro")};
  // The name becomes a folder, and ':' and '/' divide metric names.
  if (!matches_whole(benchmark.name, plain_name)) {
    throw InputError(
        fmt::format("'{}' cannot be a benchmark's name; use letters, digits and _ . + -", printable(benchmark.name)));
  }
  for (const Json* parameter : items_in(object, "parameters", lists)) {
    benchmark.parameters.push_back(parameter_from_json(*parameter));
  }
  for (const Json* metric : items_in(object, "metrics", lists)) {
    benchmark.metrics.push_back({.name = metric->at("name").get<std::string>(),
                                 .unit = field_or<std::string>(*metric, "unit"),
                                 .better = parse_better(field_or<std::string>(*metric, "better", "neither")),
                                 .summary = field_or<std::string>(*metric, "summary")});
  }
  add_common_parameters(benchmark);
  for (const Json& item : field_or<Json>(object, "needs")) {
    if (auto need = need_from_json(item, benchmark)) benchmark.needs.push_back(std::move(*need));
  }
  return benchmark;
}

}  // namespace

const ParameterSpec* BenchmarkSpec::find_parameter(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &ParameterSpec::name);
  return found == parameters.end() ? nullptr : &*found;
}

const MetricSpec* BenchmarkSpec::find_metric(std::string_view metric) const {
  const std::string text(metric);
  const auto found = std::ranges::find_if(metrics, [&](const MetricSpec& declared) {
    return fnmatch(wildcard_for(declared.name).c_str(), text.c_str(), 0) == 0;
  });
  return found == metrics.end() ? nullptr : &*found;
}

std::vector<std::string> BenchmarkSpec::parameter_names() const {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &ParameterSpec::name);
  return names;
}

std::string_view to_string(Better better) { return name_of(better, better_names); }

Better parse_better(const std::string& text) { return value_named<Better>(text, better_names, "value of 'better'"); }

std::string_view to_string(ParameterType type) { return name_of(type, type_names); }

std::string_view to_string(NeedKind kind) { return name_of(kind, need_kind_names); }

Json to_json(const ParameterSpec& parameter) {
  Json object{{"name", parameter.name},
              {"type", to_string(parameter.type)},
              {"default", parameter.default_value},
              {"help", parameter.help}};
  if (parameter.list) object["list"] = true;
  if (parameter.required) object["required"] = true;
  if (!parameter.choices.empty()) object["choices"] = parameter.choices;
  if (parameter.minimum) object["minimum"] = *parameter.minimum;
  if (parameter.maximum) object["maximum"] = *parameter.maximum;
  if (!parameter.pattern.empty()) object["pattern"] = parameter.pattern;
  return object;
}

Json to_json(const BenchmarkSpec& benchmark) {
  Json object{{"name", benchmark.name},           {"summary", benchmark.summary},
              {"needs_gpu", benchmark.needs_gpu}, {"launch", name_of(benchmark.launch, launch_names)},
              {"parameters", Json::array()},      {"metrics", Json::array()}};
  if (benchmark.type != "micro") object["type"] = benchmark.type;
  for (const auto& need : benchmark.needs) object["needs"].push_back(need_json(need));
  for (const auto& parameter : benchmark.parameters) object["parameters"].push_back(to_json(parameter));
  for (const auto& metric : benchmark.metrics) {
    object["metrics"].push_back({{"name", metric.name},
                                 {"unit", metric.unit},
                                 {"better", to_string(metric.better)},
                                 {"summary", metric.summary}});
  }
  return object;
}

Json to_json(const Catalogue& catalogue) {
  Json document{{"protocol", protocol_version},
                {"worker", catalogue.worker},
                {"executable", catalogue.executable},
                {"libraries", catalogue.libraries},
                {"benchmarks", Json::array()}};
  for (const auto& benchmark : catalogue.benchmarks) document["benchmarks"].push_back(to_json(benchmark));
  return document;
}

Catalogue catalogue_from_json(const Json& document) {
  return reading("catalogue", [&] {
    require_protocol(document);
    Catalogue catalogue{.worker = document.at("worker").get<std::string>(),
                        .executable = document.at("executable").get<std::string>(),
                        .libraries = field_or<std::vector<std::string>>(document, "libraries")};
    const Json lists = document.value("lists", Json::object());
    for (const Json& benchmark : document.at("benchmarks")) {
      catalogue.benchmarks.push_back(benchmark_from_json(benchmark, lists));
    }
    return catalogue;
  });
}

}  // namespace gpuvet
