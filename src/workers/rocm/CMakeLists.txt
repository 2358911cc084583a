gpuvet_library(rocm gpuvet_tools)
# It needs no CUDA, and its folder is built only with a toolkit.
target_sources(gpuvet_rocm PRIVATE ../blas/shapes.cpp)
gpuvet_worker(rocm LINK gpuvet_rocm)
