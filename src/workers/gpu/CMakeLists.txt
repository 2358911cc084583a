add_subdirectory(kernels)
gpuvet_library(gpu gpuvet_sdk gpuvet_gpu_kernels)
