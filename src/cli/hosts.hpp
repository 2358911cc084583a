#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command_spec.hpp"

namespace gpuvet::cli {

struct HostOptions {
  std::optional<std::string> list;
  std::optional<std::string> file;
  bool no_docker = false;
};

void add_host_options(std::vector<Option>& options, HostOptions& hosts);

/// Throws InputError unless every host named is this machine.
void require_this_machine(const HostOptions& hosts);

}  // namespace gpuvet::cli
