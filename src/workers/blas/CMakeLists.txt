add_subdirectory(kernels)
gpuvet_library(blas gpuvet_gpu gpuvet_blas_kernels CUDA::cublasLt)
gpuvet_worker(blas LINK gpuvet_blas NEEDS libcublasLt.so.${CUDAToolkit_VERSION_MAJOR})
