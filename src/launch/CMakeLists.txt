gpuvet_library(launch gpuvet_results)
