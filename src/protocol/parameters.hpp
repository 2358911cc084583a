#pragma once

#include <string>
#include <vector>

#include "protocol/catalogue.hpp"

namespace gpuvet {

/// Appends the parameters that every benchmark takes, unless it declares them itself.
void add_common_parameters(BenchmarkSpec& benchmark);

/// The typed value of a parameter from the words that a user gave. A flag with no words is true.
/// Throws InputError that names the parameter; the caller adds the place.
Json parse_parameter(const ParameterSpec& parameter, const std::vector<std::string>& words);

/// Every declared parameter, in declared order: its typed value in `given`, else its default.
/// Throws InputError for an unknown name or a missing required one.
Json with_defaults(const BenchmarkSpec& benchmark, const Json& given);

}  // namespace gpuvet
