gpuvet_library(host gpuvet_sdk PkgConfig::hwloc ${CMAKE_DL_LIBS})
# The timed loops, and those that fill and check their data.
set_source_files_properties(chain.cpp kernels.cpp linear_system.cpp streams.cpp
                            PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

gpuvet_worker(host LINK gpuvet_host)
