#pragma once

#include "cli/command_spec.hpp"

// Each is defined in the file of its name, and listed in main.cpp.
namespace gpuvet::cli {

CommandSpec check_spec();
CommandSpec run_spec();
CommandSpec exec_spec();
CommandSpec benchmark_spec();
CommandSpec node_info_spec();
CommandSpec node_health_spec();
CommandSpec node_monitor_spec();
CommandSpec version_spec();

}  // namespace gpuvet::cli
