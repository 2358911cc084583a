gpuvet_kernels(gpu_kernels)
