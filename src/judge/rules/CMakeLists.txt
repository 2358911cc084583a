gpuvet_library(rules gpuvet_results gpuvet_suite)
target_link_libraries(gpuvet_rules PRIVATE PkgConfig::pcre2)
# These visit every value of a fleet.
set_source_files_properties(criterion.cpp diagnosis.cpp generation.cpp statistics.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
