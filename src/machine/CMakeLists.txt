gpuvet_library(machine gpuvet_protocol nvml_header PkgConfig::hwloc ${CMAKE_DL_LIBS})
