#include "cli/commands.hpp"

namespace gpuvet::cli {

CommandSpec node_health_spec() { return {.name = "health"}; }

}  // namespace gpuvet::cli
