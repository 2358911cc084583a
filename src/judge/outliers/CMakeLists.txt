gpuvet_library(outliers gpuvet_judge)
# They go over every value of a fleet.
gpuvet_optimise(faults.cpp norms.cpp statistics.cpp)
