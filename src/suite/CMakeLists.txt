gpuvet_library(suite gpuvet_network PkgConfig::fyaml)
add_subdirectory(milabench)
