gpuvet_library(rules gpuvet_results gpuvet_suite)
target_link_libraries(gpuvet_rules PRIVATE PkgConfig::pcre2)
# These visit every value of a fleet.
gpuvet_optimise(criterion.cpp diagnosis.cpp generation.cpp statistics.cpp)
