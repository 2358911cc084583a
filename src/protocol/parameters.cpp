#include "protocol/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuvet {
namespace {

[[noreturn]] void refuse(const ParameterSpec& parameter, const std::string& word, const std::string& wanted) {
  throw InputError(fmt::format("parameter '{}' must be {}, not '{}'", parameter.name, wanted, printable(word)));
}

void check_range(const ParameterSpec& parameter, const std::string& word, double value) {
  if (parameter.minimum && value < *parameter.minimum) {
    refuse(parameter, word, fmt::format("at least {}", *parameter.minimum));
  }
  if (parameter.maximum && value > *parameter.maximum) {
    refuse(parameter, word, fmt::format("at most {}", *parameter.maximum));
  }
}

Json parse_flag(const ParameterSpec& parameter, const std::string& word) {
  const std::string lowered = lower_case(word);
  if (lowered == "true" || lowered == "yes" || lowered == "on" || lowered == "1") return true;
  if (lowered == "false" || lowered == "no" || lowered == "off" || lowered == "0") return false;
  refuse(parameter, word, "true or false");
}

Json parse_word(const ParameterSpec& parameter, const std::string& word) {
  if (!parameter.choices.empty() && std::ranges::find(parameter.choices, word) == parameter.choices.end()) {
    throw InputError(fmt::format("parameter '{}': {}", parameter.name, unknown_name("value", word, parameter.choices)));
  }
  if (parameter.type == ParameterType::flag) return parse_flag(parameter, word);
  if (parameter.type == ParameterType::integer) {
    const auto value = parse_integer(word);
    if (!value) refuse(parameter, word, "a whole number");
    check_range(parameter, word, static_cast<double>(*value));
    return *value;
  }
  if (parameter.type == ParameterType::number) {
    const auto value = parse_number(word);
    if (!value) refuse(parameter, word, "a number");
    check_range(parameter, word, *value);
    return *value;
  }
  if (!parameter.pattern.empty() && !matches_whole(word, parameter.pattern)) {
    throw InputError(fmt::format("parameter '{}' cannot be '{}'. {}", parameter.name, printable(word), parameter.help));
  }
  return word;
}

}  // namespace

void add_common_parameters(BenchmarkSpec& benchmark) {
  constexpr double week_s = 7 * 24 * 3600;
  const auto flag = [](const char* name, const char* help) {
    return ParameterSpec{.name = name, .help = help, .type = ParameterType::flag, .default_value = false};
  };
  const std::vector<ParameterSpec> common{
      {.name = "run_count", .help = "How many times to run.", .default_value = 1, .minimum = 1, .maximum = 10000},
      {.name = "duration",
       .help = "Seconds to sample each figure for; 0 leaves it to the measuring loop.",
       .type = ParameterType::number,
       .default_value = 0,
       .minimum = 0,
       .maximum = week_s},
      {.name = "numa", .help = "The NUMA node to run and allocate on.", .minimum = 0, .maximum = 4095},
      flag("log_raw_data", "Write the samples to rawdata.log instead of results.json."),
      flag("log_flushing", "Accepted for SuperBench's sake: output is always written as it comes."),
      flag("tolerant_fail", "Accepted for SuperBench's sake: a failed sub-test never stops the others."),
      {.name = "bin_dir", .help = "Where a benchmark that calls a tool finds it.", .type = ParameterType::text},
  };
  for (const auto& parameter : common) {
    if (benchmark.find_parameter(parameter.name) == nullptr) benchmark.parameters.push_back(parameter);
  }
}

Json parse_parameter(const ParameterSpec& parameter, const std::vector<std::string>& words) {
  if (parameter.list) {
    Json values = Json::array();
    for (const auto& word : words) values.push_back(parse_word(parameter, word));
    return values;
  }
  if (words.empty() && parameter.type == ParameterType::flag) return true;
  if (words.empty()) throw InputError(fmt::format("parameter '{}' needs a value", parameter.name));
  if (words.size() > 1) refuse(parameter, join(words, " "), "one value");
  return parse_word(parameter, words.front());
}

Json with_defaults(const BenchmarkSpec& benchmark, const Json& given) {
  for (const auto& item : given.items()) {
    if (benchmark.find_parameter(item.key()) == nullptr) {
      throw InputError(unknown_name("parameter", item.key(), benchmark.parameter_names()));
    }
  }
  Json values = Json::object();
  for (const auto& parameter : benchmark.parameters) {
    const auto found = given.find(parameter.name);
    const bool is_given = found != given.end() && !found->is_null();
    if (!is_given && parameter.required) {
      throw InputError(fmt::format("{} needs the parameter '{}'", benchmark.name, parameter.name));
    }
    values[parameter.name] = is_given ? *found : parameter.default_value;
  }
  return values;
}

}  // namespace gpuvet
