gpuvet_worker(cublas LINK gpuvet_calls CUDA::cublas NEEDS libcublas.so.${CUDAToolkit_VERSION_MAJOR}
              libcublasLt.so.${CUDAToolkit_VERSION_MAJOR})
