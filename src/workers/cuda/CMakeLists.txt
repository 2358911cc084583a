add_subdirectory(kernels)
gpuvet_library(cuda gpuvet_gpu gpuvet_cuda_kernels)
gpuvet_worker(cuda LINK gpuvet_cuda)
