gpuvet_library(report gpuvet_judge)
