#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "suite/host_groups.hpp"

namespace gpuvet::suite {

struct HostLine {
  /// Trimmed.
  std::string_view text;
  std::size_t number;
};

/// Whether a trimmed line is meant as "[group]", "[group:vars]" or "[group:children]".
bool is_section(std::string_view line);

// These throw InputError, with the line of `file`.

/// Those that are neither empty nor a comment.
std::vector<HostLine> host_lines(std::string_view text, const std::string& file);

/// Names, as Open MPI, Slurm and people list them.
HostGroups read_plain_hosts(const std::string& text, const std::string& file);
HostGroups read_ini_hosts(const std::string& text, const std::string& file);

}  // namespace gpuvet::suite
