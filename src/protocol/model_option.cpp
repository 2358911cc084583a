#include "protocol/model_option.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/parameters.hpp"

namespace gpuvet {

ModelOption ModelOption::parse(const std::string& option) {
  const std::size_t equals = option.find('=');
  if (equals == std::string::npos) {
    throw InputError(fmt::format("the model option '{}' is not KEY=VALUE", printable(option)));
  }
  return {.key = option.substr(0, equals), .text = option.substr(equals + 1)};
}

Json ModelOption::value_in(const BenchmarkSpec& model) const {
  const ParameterSpec* parameter = model.find_parameter(key);
  if (parameter == nullptr) {
    const std::string name = replace_all(model.name, "pytorch-", "");
    throw InputError(unknown_name("option of " + name, key, model.parameter_names()));
  }
  return parse_parameter(*parameter, parameter->list ? split(text, ',') : std::vector{text});
}

}  // namespace gpuvet
