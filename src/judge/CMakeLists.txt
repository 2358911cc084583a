gpuvet_library(judge gpuvet_results)
