#include "cli/commands.hpp"

namespace gpuvet::cli {

CommandSpec node_info_spec() { return {.name = "info"}; }

}  // namespace gpuvet::cli
