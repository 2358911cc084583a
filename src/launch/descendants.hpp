#pragma once

namespace gpuvet::launch {

/// To every process below this one that /proc shows.
void signal_descendants(int signal);

}  // namespace gpuvet::launch
