gpuvet_library(base)
set_source_files_properties(environment.cpp PROPERTIES COMPILE_DEFINITIONS GPUVET_VERSION="${PROJECT_VERSION}")
