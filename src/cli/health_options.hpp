#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "cli/command_spec.hpp"
#include "machine/health.hpp"

namespace gpuvet::cli {

/// What a site says of its machines to the passive checks.
struct HealthOptions {
  std::optional<std::string> look_back;
  std::vector<std::string> skip;
  std::vector<std::string> require;
  std::vector<std::string> ib_ports;
  std::optional<std::string> ib_rate;
};

void add_health_options(std::vector<Option>& options, HealthOptions& health);

// These throw InputError.
machine::HealthPolicy health_policy(const HealthOptions& options);
/// The value of `option`, which must be more than zero.
Seconds parse_time_option(const std::string& option, const std::string& text);
/// The value of --expect-gpus.
int parse_expected_gpus(const std::string& text);

}  // namespace gpuvet::cli
