gpuvet_library(judge gpuvet_results)
foreach(folder rules outliers score suites compare links fleet sharing weights)
  add_subdirectory(${folder})
endforeach()
