gpuvet_library(report gpuvet_judge gpuvet_outliers gpuvet_score gpuvet_compare)
add_subdirectory(sheets)
add_subdirectory(page)
