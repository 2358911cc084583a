gpuvet_library(protocol gpuvet_base)
