#include "cli/commands.hpp"

namespace gpuvet::cli {

CommandSpec node_monitor_spec() { return {.name = "monitor"}; }

}  // namespace gpuvet::cli
