gpuvet_library(sheets gpuvet_rules)
target_link_libraries(gpuvet_sheets PRIVATE PkgConfig::xlsxwriter)
