gpuvet_library(outliers gpuvet_judge)
