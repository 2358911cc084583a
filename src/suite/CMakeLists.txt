gpuvet_library(suite gpuvet_results PkgConfig::fyaml)
add_subdirectory(milabench)
