gpuvet_library(judge gpuvet_results)
foreach(folder rules outliers score compare)
  add_subdirectory(${folder})
endforeach()
