gpuvet_library(suite gpuvet_machine PkgConfig::fyaml)
