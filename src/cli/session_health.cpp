#include "cli/session.hpp"

namespace gpuvet::cli {

void Session::read_health(Seconds /*limit*/) {}

}  // namespace gpuvet::cli
