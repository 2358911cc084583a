gpuvet_library(outliers gpuvet_judge)
# They go over every value of a fleet.
set_source_files_properties(faults.cpp norms.cpp statistics.cpp PROPERTIES COMPILE_OPTIONS -O2
                            SKIP_PRECOMPILE_HEADERS ON)
