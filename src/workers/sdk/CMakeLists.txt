gpuvet_library(sdk gpuvet_machine)
